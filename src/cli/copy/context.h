/* What the parts of --cat and --export work with. Any thread may call these functions. */
#pragma once

#include "cli/arguments.h"
#include "cli/copy/outputs.h"
#include "cli/progress.h"
#include "cli/status.h"
#include "tree/tree.h"

typedef struct {
    const Arguments *arguments;
    Engine *engine;
    Tree *tree;
    Outputs *outputs; /* NULL for --cat */
    Caller caller;
    gboolean lost_reader; /* of stdout; the copying thread's until it is joined */

    GMutex lock;          /* guards the rest */
    Status status;        /* of the first fault */
    GHashTable *reported; /* messages */
    Progress progress;
} Context;

/* Logs an error once, unless the work was cancelled. path is what it concerns in the tree. */
void context_report(Context *context, const char *path, const GError *error);

/* Adds these counts to the progress. */
void context_advance(Context *context, Progress step);

/* Sets the bytes that are expected, now that this share of those after the first `before` is done.
 */
void context_extrapolate(Context *context, guint64 before, double share);

/* A request that keeps these columns and those of keep=, and no others. */
Request *context_request(Context *context, Dataset *dataset, const ColumnSet *columns);

/* Counts the dataset's rows, and keeps these columns on the way. A fault shows when they are read.
 */
void context_count(Context *context, Dataset *dataset, const ColumnSet *columns);

/* A file of the tree. Starts as {0}. */
typedef struct {
    ViewSpec spec;
    View *view;
    GBytes *text;  /* of a report, which has no view */
    guint64 start; /* of the bytes that are to be copied */
    guint64 size;
} Original;

/* Gives it its spec, and so one version of the source. A report gets none. */
gboolean original_find(Original *original, Context *context, const char *path, GError **error);

/* Opens its own spec, or one that shows a few slices of that. Makes a pass if the size needs one.
 */
gboolean original_open(Original *original, Context *context, const ViewSpec *spec, GError **error);
void original_clear(Original *original);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Original, original_clear)

#define ORIGINAL_MAX_READ ((gsize)256 << 10)

gboolean original_read(const Original *original, Context *context, guint64 position, gsize length,
                       guint8 *bytes, GError **error);
