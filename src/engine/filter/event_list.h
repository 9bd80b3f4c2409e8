/* Some events of one record: a GArray of their guint32 numbers, ascending. */
#pragma once

#include "engine/memory/block.h"

/* A further content of the row index: a bit for each event of the record, the lowest first. */
#define CONTENT_EVENTS (CONTENT_COUNTS + 3)

static inline guint32 event_list_at(const GArray *events, guint index)
{
    return g_array_index(events, guint32, index);
}

GArray *event_list_new(guint capacity);
GArray *event_list_of_all(guint32 n_events);

/* How many of them are below this event. */
guint event_list_rank(const GArray *events, guint32 event);

/* Where each of them stands in a list that has more; NULL if that lacks one. */
GArray *event_list_within(const GArray *events, const GArray *more);

/* To and from the bytes of a CONTENT_EVENTS block, for a record of n_events. */
GByteArray *event_list_pack(const GArray *events, guint32 n_events);
GArray *event_list_unpack(const Block *block);
gboolean event_list_is_valid(const guint8 *bytes, gsize length, guint32 n_events);

/* In the rest, offsets are those of a bank's rows, and the list has indexes into them. */

/* The rows of these events, and how many of them have any. The id is left 0. */
HipoBankCount event_list_count(const GArray *events, const guint32 *offsets);

/* Their offsets from 0, and their rows of one column, without those of the other events. */
void event_list_copy_offsets(const GArray *events, const guint32 *offsets, guint32 *out);
void event_list_copy_rows(const GArray *events, const guint32 *offsets, const guint8 *values,
                          gsize width, guint8 *out);

/* Fills a block of a bank with the offsets and rows of these events alone. parts are as in a block,
 * and have all that this one has. */
void event_list_fill(const GArray *events, const HipoSchema *bank, guint8 *const *parts,
                     Block *block);
