/* A skim: the events of events.hipo, refilled into LZ4 records and written with one pass. */
#pragma once

#include "engine/dataset/dataset.h"

/* Where the file goes. Several threads write at once, each to other positions. */
typedef struct {
    gboolean (*write)(gpointer data, guint64 position, gsize length, const guint8 *bytes,
                      GError **error);
    gpointer data;
} SkimSink;

typedef struct {
    guint64 events_in; /* of the source files, whole */
    guint64 bytes_in;
    guint64 events_out;
    guint64 bytes_out;
    gint32 first_run; /* the least and the greatest in the new file's RUN::config, but for 0 */
    gint32 last_run;
    guint files; /* that gave events */
    guint files_with_run;
} SkimTotals;

/* Up to this many threads compress. The bytes do not depend on that. */
gboolean skim_write(Dataset *dataset, guint threads, SkimSink sink, SkimTotals *totals,
                    Cancel *cancel, GError **error);
