/* The whole events of a dataset, for a HIPO file that is written from it. */
#pragma once

#include "engine/dataset/dataset.h"

/* Events that follow each other in the new file, and come from one record. */
typedef struct {
    const File *file;
    guint32 member; /* that file's number in the dataset */
    guint32 record;
    gint64 tag;
    gint64 user_word;
    guint32 count;
    const guint32 *starts; /* of each event in bytes, and then their end */
    const guint8 *bytes;
} Batch;

/* The batch lasts for the call, which must not wait for the engine. */
typedef gboolean (*BatchFunc)(gpointer data, const Batch *batch, GError **error);

typedef struct WholeEvents WholeEvents;

/* This reads nothing. The dataset must outlive the result. */
WholeEvents *whole_events_new(Dataset *dataset);
void whole_events_free(WholeEvents *whole);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WholeEvents, whole_events_free)

/* The new file's banks: all of the source's, but with the columns that @only leaves, and with ids
 * that are distinct. */
const HipoDictionary *whole_events_dictionary(const WholeEvents *whole);

/* A new array of the dataset's files, without those that salvage leaves out. */
GPtrArray *whole_events_files(const WholeEvents *whole);

/* Of the dataset, for messages. */
const char *whole_events_location(const WholeEvents *whole);

/* Logs where the new file's banks differ from what a user may expect. */
void whole_events_log(const WholeEvents *whole);

/* Gives all events in order, with one pass. Selections are made on the way, and need no count. With
 * keeps_events they stay in memory as far as it holds them, for a caller that will come back. */
gboolean whole_events_visit_all(WholeEvents *whole, gboolean keeps_events, BatchFunc visit,
                                gpointer data, Cancel *cancel, GError **error);

/* Gives one batch: all that the dataset has of this record, which must be some. It reads ahead.
 * Several threads may call it at once. */
gboolean whole_events_visit_record(WholeEvents *whole, guint32 member, guint32 record,
                                   BatchFunc visit, gpointer data, Cancel *cancel, GError **error);
