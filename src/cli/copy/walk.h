/* A walk: one reading of a dataset, a few records at a step, that needs no count. Each step gives
 * the next bytes of all files that were added. It belongs to one thread. */
#pragma once

#include "cli/copy/context.h"

typedef struct Walk Walk;

/* Whether a file is a column or a table. Composites are not, since they need a count. */
gboolean walk_suits(const Original *original);

/* The dataset must outlive it, and so must later: the columns to keep for other walks. If that is
 * NULL, nothing is kept. */
Walk *walk_new(Context *context, Dataset *dataset, const ColumnSet *later);
void walk_free(Walk *walk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Walk, walk_free)

/* Before the first step. */
void walk_add(Walk *walk, const ViewSpec *spec);

/* Takes a step; the first has no events. At the end it returns FALSE and sets no error. */
gboolean walk_next(Walk *walk, GError **error);

/* From 0 to 1, with this step. */
double walk_share_done(const Walk *walk);

/* Makes a spec that of this step. It is valid until the next, and holds no reference. */
gboolean walk_narrow(Walk *walk, ViewSpec *spec, GError **error);

/* Opens a raw, .npy or text file for this step: its bytes from start up to size are the next ones.
 * The header of a .npy tells of no rows. Call it at every step. */
gboolean walk_open(Walk *walk, Original *original, GError **error);
