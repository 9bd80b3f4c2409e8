/* The rows of one bank in some events of one record, read a column at a time. So whoever supplies
 * the columns needs to hold only one of them. */
#pragma once

#include "engine/compute/formula.h"
#include "engine/memory/block.h"

/* One part of a bank's block, for those events. */
typedef struct {
    const guint32 *offsets; /* one for each event, and one more; NULL if the bank has no rows */
    const guint8 *values;   /* in which the offsets count */
} Input;

typedef struct {
    guint32 events;

    /* The result is valid until the next call. */
    gboolean (*get)(gpointer data, const HipoSchema *bank, guint part, Input *input,
                    GError **error);
    gpointer data;
} Inputs;

typedef struct {
    const Inputs *inputs;
    guint32 *offsets; /* from 0 */
    guint32 count;
    guint8 *computed; /* the last joined column */
} Rows;

/* offsets are as in an Input. */
Rows rows_of(const Inputs *inputs, const guint32 *offsets);
gboolean rows_open(Rows *rows, const Inputs *inputs, const HipoSchema *bank, GError **error);
void rows_clear(Rows *rows);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Rows, rows_clear)

/* The values of a column, until the inputs are used again; or NULL. There must be rows. */
gconstpointer rows_column(Rows *rows, const HipoSchema *bank, guint column, GError **error);

/* For each row, 1 if all comparisons hold, and else 0; for g_free(). None is of SUBJECT_COUNT. */
guint8 *rows_compare(Rows *rows, const HipoSchema *bank, const GArray *comparisons, GError **error);

/* Writes count values of a joined column of these particles, from the row first on. out need not be
 * aligned. */
gboolean rows_compute(Rows *particles, const Formula *formula, guint32 first, guint32 count,
                      guint8 *out, GError **error);
