/* The layout of a block's parts in its memory, and of the bytes within them. */
#include "engine/memory/block.h"

#include <stdlib.h>
#include <string.h>

#include "engine/core/pages.h"
#include "hipo/limits.h"

#define BLOCK_ALIGNMENT 16
#define PART_GAP 8 /* stays poisoned, so that AddressSanitizer sees an overrun */

/* Version 1 of the disk cache holds these structs. */
#define PINNED(type, field, at, size)                                                              \
    G_STATIC_ASSERT(offsetof(type, field) == (at) && sizeof(((type *)0)->field) == (size))
PINNED(RecordCounts, hidden.repeats, 0, 8);
PINNED(RecordCounts, hidden.unlisted, 8, 8);
PINNED(RecordCounts, banks[0], 16, 12);
PINNED(HipoBankCount, id, 0, 4);
PINNED(HipoBankCount, rows, 4, 4);
PINNED(HipoBankCount, events, 8, 4);
PINNED(HipoCompositeCount, count, 0, 12);
PINNED(HipoCompositeCount, format, 12, 256);
G_STATIC_ASSERT(sizeof(RecordCounts) == 16 && sizeof(HipoCompositeCount) == 268);

static gsize header_size(guint n_parts)
{
    return round_up(sizeof(Block) + n_parts * sizeof(BlockPart), BLOCK_ALIGNMENT);
}

gsize block_part_size(gsize length)
{
    return round_up(length + HIPO_SLACK + PART_GAP, BLOCK_ALIGNMENT);
}

gsize block_base_size(const HipoSchema *bank, guint32 events)
{
    return header_size(parts_in_bank(bank)) + block_part_size((events + 1) * sizeof(guint32));
}

gsize block_size(const BlockShape *shape)
{
    gsize size = header_size(shape->n_parts);
    for (guint i = 0; i < shape->n_parts; i++)
        if (shape->states[i])
            size += block_part_size(shape->lengths[i]);
    return size;
}

void block_init(Block *block, const BlockKey *key, const BlockShape *shape)
{
    gsize start = header_size(shape->n_parts);
    pages_unpoison((guint8 *)block, start);
    *block = (Block){.key = *key, .n_parts = shape->n_parts};
    for (guint i = 0; i < shape->n_parts; i++) {
        block->parts[i] = (BlockPart){0};
        if (shape->states[i]) {
            block->parts[i] = (BlockPart){(guint32)start, shape->lengths[i], shape->states[i]};
            pages_unpoison(block_part(block, i), shape->lengths[i] + HIPO_SLACK);
            start += block_part_size(shape->lengths[i]);
        }
    }
}

/* A part of the row index is a head and then entries, which begin with a HipoBankCount. */
static gsize index_head(guint32 content)
{
    return content == CONTENT_COMPOSITES ? 0 : sizeof(RecordCounts);
}

static gsize index_entry(guint32 content)
{
    return content == CONTENT_COMPOSITES ? sizeof(HipoCompositeCount) : sizeof(HipoBankCount);
}

static gconstpointer index_part(const Block *block, guint *count)
{
    guint32 content = block->key.content;
    if (count)
        *count = (block->parts[0].length - index_head(content)) / index_entry(content);
    return (const guint8 *)block + block->parts[0].start;
}

const RecordCounts *block_counts(const Block *block, guint *count)
{
    return index_part(block, count);
}

const HipoCompositeCount *block_composites(const Block *block, guint *count)
{
    return index_part(block, count);
}

static int by_id(const void *id, const void *entry)
{
    guint32 sought = *(const guint32 *)id;
    guint32 found = ((const HipoBankCount *)entry)->id;
    return (sought > found) - (sought < found);
}

const HipoBankCount *block_find_count(const Block *block, guint32 id)
{
    guint count = 0;
    const guint8 *part = index_part(block, &count);
    guint32 content = block->key.content;
    return bsearch(&id, part + index_head(content), count, index_entry(content), by_id);
}

gboolean block_index_is_valid(guint32 content, const guint8 *bytes, gsize length, guint32 events)
{
    gsize head = index_head(content);
    gsize entry = index_entry(content);
    if (!content_is_index(content) || content > CONTENT_COMPOSITES || length < head ||
        (length - head) % entry != 0)
        return FALSE;

    guint32 kind = content == CONTENT_COMPOSITES ? HIPO_ID_COMPOSITE : 0;
    gint64 last_id = -1;
    for (gsize at = head; at < length; at += entry) {
        HipoBankCount count;
        memcpy(&count, bytes + at, sizeof count);
        if (count.id <= last_id || (count.id & ~(HIPO_ID_COMPOSITE - 1)) != kind ||
            count.rows > HIPO_MAX_RECORD_BYTES || count.events > MIN(count.rows, events) ||
            (count.rows > 0 && count.events == 0))
            return FALSE;
        last_id = count.id;
    }
    return TRUE;
}

gboolean block_bank_is_valid(const Block *block, const HipoSchema *bank, guint32 events)
{
    const guint32 *offsets = block_offsets(block);
    if (!offsets || block->parts[PART_OFFSETS].length != (events + 1) * sizeof *offsets)
        return FALSE;

    guint32 faults = offsets[0];
    for (gsize e = 0; e < events; e++)
        faults |= offsets[e] > offsets[e + 1];
    for (guint c = 0; c < bank->n_columns; c++) {
        const BlockPart *part = &block->parts[part_of_column(c)];
        faults |= part->start && part->length != (guint64)offsets[events] * bank->columns[c].width;
    }
    return faults == 0;
}
