/* The whole-record layout: inflating it, and reading banks through their chains. */
#include "hipo/record/whole.h"

#include "hipo/bytes.h"
#include "hipo/codec/codec.h"
#include "hipo/error.h"

/* Some files inflate to a few bytes more or fewer than they state. */
#define INFLATE_TOLERANCE 64

static gsize stored_length(const HipoHeader *header)
{
    guint32 padding = header->codec == HIPO_CODEC_NONE ? 0 : header->stored_padding;
    return header->length - header->header_length - padding;
}

/* An uncompressed record is walked where it lies. */
static gsize inflate_capacity(const HipoHeader *header)
{
    if (header->codec == HIPO_CODEC_NONE || header->events == 0)
        return 0;
    return hipo_header_inflated_length(header) + INFLATE_TOLERANCE;
}

static gsize data_size(const HipoRecord *record)
{
    return hipo_align(inflate_capacity(&record->header) + HIPO_SLACK);
}

static gsize chains_size(const HipoRecord *record)
{
    return hipo_align((record->slots->count + 1) * sizeof(HipoChain));
}

static gboolean whole_plan(HipoRecord *record, GError **error)
{
    const HipoHeader *header = &record->header;
    guint64 inflated = hipo_header_inflated_length(header);
    if (inflated > INFLATE_TOLERANCE &&
        !hipo_codec_can_expand(header->codec, stored_length(header), inflated - INFLATE_TOLERANCE))
        return HIPO_DAMAGED(error, "its %zu bytes cannot hold the %" G_GUINT64_FORMAT " it claims",
                            stored_length(header), inflated);
    record->head_length = header->length;
    record->memory_size =
        data_size(record) + chains_size(record) + (2 * (gsize)header->events + 1) * sizeof(guint32);
    return TRUE;
}

/* Turns the index of lengths into starts, all within the size bytes of data. */
static gboolean read_index(HipoWhole *whole, gsize size, GError **error)
{
    const HipoHeader *header = &whole->record.header;
    gsize at = header->events * sizeof(guint32) + header->user_length;
    if (at > size)
        return HIPO_DAMAGED(error, "it inflates to %zu bytes, too few for its index", size);
    for (guint32 event = 0; event < header->events; event++) {
        guint32 length =
            hipo_word32(whole->data + event * sizeof(guint32), whole->record.big_endian);
        if (length < HIPO_EVENT_HEADER_BYTES || length > size - at)
            return HIPO_DAMAGED(error, "event %u of %u bytes does not fit the record", event,
                                length);
        whole->starts[event] = (guint32)at;
        at += length;
    }
    whole->starts[header->events] = (guint32)at;
    return TRUE;
}

static gboolean load_events(HipoWhole *whole, HipoDecoder *decoder, GError **error)
{
    const HipoHeader *header = &whole->record.header;
    guint8 *stored = whole->record.bytes + header->header_length;
    if (header->codec == HIPO_CODEC_NONE) {
        whole->data = stored;
        return read_index(whole, stored_length(header), error);
    }
    gssize size = hipo_inflate(decoder, header->codec, stored, stored_length(header), whole->data,
                               inflate_capacity(header), error);
    return size >= 0 && read_index(whole, (gsize)size, error);
}

static gboolean whole_open(HipoRecord *record, HipoDecoder *decoder, guint8 *memory, GError **error)
{
    HipoWhole *whole = (HipoWhole *)record;
    whole->data = memory;
    whole->chains = (HipoChain *)(memory + data_size(record));
    whole->starts = (guint32 *)(memory + data_size(record) + chains_size(record));
    whole->positions = whole->starts + record->header.events + 1;
    if (record->header.events > 0 && !load_events(whole, decoder, error))
        return FALSE;
    return hipo_whole_walk(whole, error);
}

static inline guint32 link_previous(const guint8 *link)
{
    return hipo_load32(link) & ~HIPO_SPENT;
}

static inline guint32 link_rows(const guint8 *link, HipoDivisor divisor)
{
    return hipo_divide(divisor, hipo_load32(link + 4) & HIPO_NODE_LENGTH_MASK);
}

static void count_chain(const HipoWhole *whole, const HipoChain *chain, guint32 first, guint32 end,
                        HipoBankCount *count)
{
    /* A strand descends from one set of lanes to the next, but is in no order within a set. */
    guint32 lowest = whole->starts[first - first % HIPO_LANES];
    for (guint strand = 0; strand < HIPO_STRANDS; strand++) {
        for (guint32 at = chain->last[strand]; at > lowest; at = link_previous(whole->data + at)) {
            if (at > whole->starts[first] && at < whole->starts[end]) {
                count->rows += link_rows(whole->data + at, chain->divisor);
                count->events++;
            }
        }
    }
}

static void whole_count(HipoRecord *record, guint32 first, guint32 end, GArray *counts)
{
    const HipoWhole *whole = (HipoWhole *)record;
    for (guint32 slot = 1; slot <= record->slots->count; slot++) {
        const HipoChain *chain = &whole->chains[slot];
        if (chain->rows == 0)
            continue;
        HipoBankCount count = {.id = record->slots->slots[slot].schema->id};
        if (end - first == record->header.events) {
            count.rows = chain->rows;
            count.events = chain->events;
        } else {
            count_chain(whole, chain, first, end, &count);
        }
        if (count.rows > 0)
            g_array_append_val(counts, count);
    }
}

static const HipoChain *chain_of(const HipoRecord *record, const HipoSchema *schema)
{
    guint32 slot = hipo_slot_of(record->slots, HIPO_ID_GROUP(schema->id), HIPO_ID_ITEM(schema->id));
    return &((const HipoWhole *)record)->chains[slot];
}

static guint32 whole_rows(HipoRecord *record, const HipoSchema *schema)
{
    return chain_of(record, schema)->rows;
}

static void whole_copy_tags(HipoRecord *record, guint8 *tags)
{
    const HipoWhole *whole = (HipoWhole *)record;
    for (guint32 event = 0; event < record->header.events; event++) {
        const guint8 *tag = whole->data + whole->starts[event] + HIPO_EVENT_TAG_AT;
        hipo_store32(tags + event * sizeof(guint32), hipo_word32(tag, record->big_endian));
    }
}

/* Sets the position and the rows of each event that has the bank. */
static void follow_strands(const HipoWhole *whole, const HipoChain *chain, guint32 *rows)
{
    const HipoDivisor divisor = chain->divisor;
    guint32 next[HIPO_STRANDS];
    memcpy(next, chain->last, sizeof next);

    guint32 first = (whole->record.header.events - 1) / HIPO_LANES * HIPO_LANES;
    for (guint32 left = chain->events; left > 0; first -= HIPO_LANES) {
        /* Each round takes one link from every strand that is still within these lanes. */
        for (guint round = 0; round < HIPO_LANES / HIPO_STRANDS; round++) {
            for (guint strand = 0; strand < HIPO_STRANDS; strand++) {
                if (next[strand] < whole->starts[first])
                    continue;
                const guint8 *link = whole->data + next[strand];
                guint32 event = first + link[7];
                whole->positions[event] = next[strand] + HIPO_NODE_HEADER_BYTES;
                rows[event] = link_rows(link, divisor);
                next[strand] = link_previous(link);
                __builtin_prefetch(whole->data + next[strand]);
                left--;
            }
        }
    }
}

static void clear_unwanted(const HipoRecord *record, guint32 *rows)
{
    for (guint32 i = 0, first = 0; i <= record->n_wanted; i++) {
        guint32 end = i < record->n_wanted ? record->wanted[i] : record->header.events;
        memset(rows + first, 0, (end - first) * sizeof *rows);
        first = end + 1;
    }
}

/* Fills positions and offsets. */
static void follow_chain(const HipoWhole *whole, const HipoChain *chain, guint32 *offsets)
{
    guint32 events = whole->record.header.events;
    memset(offsets, 0, ((gsize)events + 1) * sizeof *offsets);
    if (chain->rows == 0)
        return;
    memset(whole->positions, 0, events * sizeof *whole->positions);
    follow_strands(whole, chain, offsets + 1);
    if (whole->record.wanted)
        clear_unwanted(&whole->record, offsets + 1);
    guint32 rows = 0;
    for (guint32 event = 1; event <= events; event++) {
        rows += offsets[event];
        offsets[event] = rows;
    }
}

void hipo_whole_locate(const HipoWhole *whole, guint32 slot, guint32 *offsets)
{
    follow_chain(whole, &whole->chains[slot], offsets);
}

static gboolean whole_extract(HipoRecord *record, const HipoWorkspace *workspace G_GNUC_UNUSED,
                              const HipoSchema *schema, guint32 *offsets, guint8 *const *columns,
                              GError **error G_GNUC_UNUSED)
{
    const HipoWhole *whole = (HipoWhole *)record;
    const HipoChain *chain = chain_of(record, schema);
    follow_chain(whole, chain, offsets);
    if (chain->rows > 0) {
        HipoPayloads payloads = {whole->data, whole->positions, offsets, record->header.events};
        hipo_gather(&payloads, schema, columns);
    }
    return TRUE;
}

typedef struct {
    guint32 id;
    HipoNodeFunc visit;
    gpointer data;
    GHashTable *last_events; /* by id, the last that had it, plus 1; NULL if nothing repeats */
} CompositeFilter;

static gboolean filter_composite(const HipoNode *node, gpointer data, GError **error)
{
    const CompositeFilter *filter = data;
    if (node->type != HIPO_NODE_COMPOSITE || (filter->id != HIPO_ANY_ID && filter->id != node->id))
        return TRUE;
    if (filter->last_events) {
        gpointer id = GUINT_TO_POINTER(node->id);
        if (GPOINTER_TO_UINT(g_hash_table_lookup(filter->last_events, id)) == node->event + 1)
            return TRUE;
        g_hash_table_insert(filter->last_events, id, GUINT_TO_POINTER(node->event + 1));
    }
    return filter->visit(node, filter->data, error);
}

static gboolean whole_visit_composites(HipoRecord *record,
                                       const HipoWorkspace *workspace G_GNUC_UNUSED, guint32 id,
                                       HipoNodeFunc visit, gpointer data, GError **error)
{
    g_autoptr(GHashTable) last_events =
        record->hidden.repeats > 0 ? g_hash_table_new(NULL, NULL) : NULL;
    CompositeFilter filter = {id, visit, data, last_events};
    return !((HipoWhole *)record)->has_composites ||
           hipo_whole_visit(record, filter_composite, &filter, error);
}

const HipoLayoutOps hipo_whole_ops = {
    .size = sizeof(HipoWhole),
    .plan = whole_plan,
    .open = whole_open,
    .count = whole_count,
    .rows = whole_rows,
    .copy_tags = whole_copy_tags,
    .extract = whole_extract,
    .visit_composites = whole_visit_composites,
};
