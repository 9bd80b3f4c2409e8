/* Lists of events, their bitmaps, and their rows. */
#include "engine/filter/event_list.h"

#include <string.h>

#include "base/search.h"

GArray *event_list_new(guint capacity)
{
    return g_array_sized_new(FALSE, FALSE, sizeof(guint32), capacity);
}

GArray *event_list_of_all(guint32 n_events)
{
    GArray *events = g_array_set_size(event_list_new(n_events), n_events);
    for (guint32 event = 0; event < n_events; event++)
        g_array_index(events, guint32, event) = event;
    return events;
}

static gboolean is_below(const void *event, const void *limit)
{
    return *(const guint32 *)event < *(const guint32 *)limit;
}

guint event_list_rank(const GArray *events, guint32 event)
{
    return (guint)search_count_before(events->data, events->len, sizeof event, is_below, &event);
}

GArray *event_list_within(const GArray *events, const GArray *more)
{
    g_autoptr(GArray) ranks = g_array_set_size(event_list_new(events->len), events->len);
    for (guint32 i = 0, rank = 0; i < events->len; i++) {
        while (rank < more->len && event_list_at(more, rank) < event_list_at(events, i))
            rank++;
        if (rank == more->len || event_list_at(more, rank) != event_list_at(events, i))
            return NULL;
        g_array_index(ranks, guint32, i) = rank;
    }
    return g_steal_pointer(&ranks);
}

static guint bitmap_length(guint32 n_events)
{
    return (n_events + 7) / 8;
}

GByteArray *event_list_pack(const GArray *events, guint32 n_events)
{
    guint8 *bits = g_malloc0(bitmap_length(n_events) + 1);
    for (guint i = 0; i < events->len; i++)
        bits[event_list_at(events, i) / 8] |= 1U << event_list_at(events, i) % 8;
    return g_byte_array_new_take(bits, bitmap_length(n_events));
}

GArray *event_list_unpack(const Block *block)
{
    GArray *events = event_list_new(0);
    const guint8 *bytes = block_part(block, 0);
    for (guint32 at = 0; at < block->parts[0].length; at++) {
        for (guint bits = bytes[at]; bits; bits &= bits - 1) {
            guint32 event = 8 * at + __builtin_ctz(bits);
            g_array_append_val(events, event);
        }
    }
    return events;
}

gboolean event_list_is_valid(const guint8 *bytes, gsize length, guint32 n_events)
{
    return length == bitmap_length(n_events) &&
           (n_events % 8 == 0 || bytes[length - 1] >> n_events % 8 == 0);
}

static guint32 rows_at(const GArray *events, guint index, const guint32 *offsets)
{
    guint32 event = event_list_at(events, index);
    return offsets[event + 1] - offsets[event];
}

HipoBankCount event_list_count(const GArray *events, const guint32 *offsets)
{
    HipoBankCount count = {0};
    for (guint i = 0; i < events->len; i++) {
        count.rows += rows_at(events, i, offsets);
        count.events += rows_at(events, i, offsets) > 0;
    }
    return count;
}

void event_list_copy_offsets(const GArray *events, const guint32 *offsets, guint32 *out)
{
    out[0] = 0;
    for (guint i = 0; i < events->len; i++)
        out[i + 1] = out[i] + rows_at(events, i, offsets);
}

void event_list_copy_rows(const GArray *events, const guint32 *offsets, const guint8 *values,
                          gsize width, guint8 *out)
{
    for (guint i = 0; i < events->len; i++) {
        gsize length = rows_at(events, i, offsets) * width;
        memcpy(out, values + offsets[event_list_at(events, i)] * width, length);
        out += length;
    }
}

void event_list_fill(const GArray *events, const HipoSchema *bank, guint8 *const *parts,
                     Block *block)
{
    const guint32 *offsets = (const guint32 *)parts[PART_OFFSETS];
    event_list_copy_offsets(events, offsets, (guint32 *)block_part(block, PART_OFFSETS));
    for (guint c = 0; c < bank->n_columns; c++)
        if (block_part(block, part_of_column(c)))
            event_list_copy_rows(events, offsets, parts[part_of_column(c)], bank->columns[c].width,
                                 block_part(block, part_of_column(c)));
}
