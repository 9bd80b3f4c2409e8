/* The directory of a split record: parsing it, and checking that all its sizes agree. */
#include "hipo/record/directory.h"

#include "hipo/codec/codec.h"
#include "hipo/error.h"
#include "hipo/limits.h"

enum {
    PREFIX_BANKS_AT = 4,
    PREFIX_EVENTS_AT = 8,
    PREFIX_STORED_AT = 12,
    PREFIX_LENGTH_AT = 16,
    PREFIX_BYTES = 20,
};

#define NEWEST_VERSION 3
#define MAX_STREAM_PADDING 7
#define WORD ((guint64)sizeof(guint32))

G_STATIC_ASSERT(HIPO_MAX_HEADER_BYTES + PREFIX_BYTES <= HIPO_RECORD_PEEK);

/* The tables that only opening needs. The last two may be NULL. */
typedef struct {
    const guint8 *ids;
    const guint8 *column_counts;
    const guint8 *format_lengths;
} EntryTables;

static gboolean is_per_column(const HipoSplit *split)
{
    return split->record.header.layout == HIPO_LAYOUT_PER_COLUMN;
}

static gboolean check_prefix(const HipoSplit *split, guint32 events, gsize available,
                             GError **error)
{
    const HipoHeader *header = &split->record.header;
    if (split->version < (is_per_column(split) ? 1U : 2U) || split->version > NEWEST_VERSION)
        return HIPO_DAMAGED(error, "version %u of the %s layout is unknown", split->version,
                            hipo_layout_name(header->layout));
    if (events != header->events)
        return HIPO_DAMAGED(error, "its header says %u events, but its directory says %u",
                            header->events, events);
    if (split->n_entries > HIPO_MAX_BANKS)
        return HIPO_DAMAGED(error, "it claims %u banks; the limit is %u", split->n_entries,
                            HIPO_MAX_BANKS);
    if (split->directory_length > HIPO_MAX_RECORD_BYTES)
        return HIPO_DAMAGED(error, "it claims a directory of %u bytes; the limit is %u",
                            split->directory_length, HIPO_MAX_RECORD_BYTES);
    if (split->directory_stored > available ||
        !hipo_codec_can_expand(HIPO_CODEC_LZ4, split->directory_stored, split->directory_length))
        return HIPO_DAMAGED(error, "its directory does not fit the record");
    return TRUE;
}

gboolean hipo_directory_plan(HipoRecord *record, GError **error)
{
    HipoSplit *split = (HipoSplit *)record;
    const HipoHeader *header = &record->header;
    HipoReader reader = {record->bytes + header->header_length,
                         header->length - header->header_length, FALSE};
    const guint8 *prefix = hipo_take(&reader, PREFIX_BYTES);
    if (!prefix)
        return HIPO_DAMAGED(error, "it is too short for a directory");
    split->version = prefix[0];
    split->n_entries = hipo_load32(prefix + PREFIX_BANKS_AT);
    split->directory_stored = hipo_load32(prefix + PREFIX_STORED_AT);
    split->directory_length = hipo_load32(prefix + PREFIX_LENGTH_AT);
    if (!check_prefix(split, hipo_load32(prefix + PREFIX_EVENTS_AT), reader.left, error))
        return FALSE;
    record->head_length = (gsize)header->header_length + PREFIX_BYTES + split->directory_stored;
    record->memory_size =
        hipo_align(split->directory_length + 1) + split->n_entries * sizeof(HipoEntry);
    return TRUE;
}

static guint64 count_streams(const guint8 *column_counts, gsize n_entries)
{
    guint64 streams = 0;
    for (gsize i = 0; column_counts && i < n_entries; i++)
        streams += MAX(hipo_load16(column_counts + i * sizeof(guint16)), 1);
    return streams;
}

static gboolean find_tables(HipoSplit *split, const guint8 *directory, EntryTables *tables,
                            GError **error)
{
    HipoReader reader = {directory, split->directory_length, FALSE};
    guint64 banks = split->n_entries;
    guint64 events = split->record.header.events;
    tables->ids = hipo_take(&reader, banks * WORD);
    if (is_per_column(split)) {
        tables->column_counts = hipo_take(&reader, banks * sizeof(guint16));
    } else {
        split->stored_sizes = hipo_take(&reader, banks * WORD);
        split->inflated_sizes = hipo_take(&reader, banks * WORD);
        split->stream_stride = WORD;
    }
    split->tags = hipo_take(&reader, events * WORD);
    split->presence = hipo_take(&reader, events * ((banks + 7) / 8));
    split->sizes = hipo_take(&reader, banks * events * WORD);

    guint64 streams = count_streams(tables->column_counts, banks);
    if (is_per_column(split)) {
        split->stored_sizes = hipo_take(&reader, streams * 2 * WORD);
        split->inflated_sizes = split->stored_sizes ? split->stored_sizes + WORD : NULL;
        split->stream_stride = 2 * WORD;
    }
    gboolean has_codes = is_per_column(split) && split->version == NEWEST_VERSION;
    if (reader.left != (has_codes ? streams * (1 + WORD) : 0))
        tables->format_lengths = hipo_take(&reader, banks);
    if (has_codes) {
        split->encodings = hipo_take(&reader, streams);
        split->checksums = hipo_take(&reader, streams * WORD);
    }
    if (reader.overrun || reader.left > 0)
        return HIPO_DAMAGED(error, "a directory of %u bytes does not fit %u banks and %u events",
                            split->directory_length, split->n_entries, split->record.header.events);
    return TRUE;
}

static int compare_entries(const void *first, const void *second)
{
    const HipoEntry *a = first;
    const HipoEntry *b = second;
    return a->id != b->id ? (a->id > b->id) - (a->id < b->id) : a->type - b->type;
}

const HipoEntry *hipo_directory_find(const HipoSplit *split, guint32 id, guint type)
{
    HipoEntry key = {.id = id, .type = (guint8)type};
    return bsearch(&key, split->entries, split->n_entries, sizeof key, compare_entries);
}

gboolean hipo_entry_blame(const HipoEntry *entry, GError **error)
{
    if (entry->slot)
        g_prefix_error(error, "bank %s: ", entry->slot->schema->name);
    else
        g_prefix_error(error, "node (%u,%u): ", HIPO_ID_GROUP(entry->id), HIPO_ID_ITEM(entry->id));
    return FALSE;
}

static HipoEntry read_entry(const HipoSplit *split, const EntryTables *tables, gsize index)
{
    const HipoSlots *slots = split->record.slots;
    const guint8 *id = tables->ids + index * WORD;
    guint32 slot = id[3] == HIPO_NODE_BANK ? hipo_slot_of(slots, hipo_load16(id), id[2]) : 0;
    return (HipoEntry){
        .id = HIPO_ID(hipo_load16(id), id[2]),
        .type = id[3],
        .format_length = tables->format_lengths ? tables->format_lengths[index] : 0,
        .n_columns = tables->column_counts ? hipo_load16(tables->column_counts + index * 2) : 0,
        .slot = slot ? &slots->slots[slot] : NULL,
    };
}

guint64 hipo_entry_count(const HipoSplit *split, const HipoEntry *entry, guint32 first, guint32 end,
                         guint32 *events)
{
    /* This loop is most of the work of opening. It has no branch, so that it is vectorised. */
    const guint8 *sizes = hipo_entry_sizes(split, entry);
    const HipoDivisor divisor = entry->slot ? entry->slot->divisor : hipo_divisor(1);
    guint64 rows = 0;
    guint32 filled = 0;
    for (gsize event = first; event < end; event++) {
        guint32 size = hipo_load32(sizes + event * WORD);
        rows += hipo_divide(divisor, size);
        filled += size != 0;
    }
    *events = filled;
    return rows;
}

void hipo_entry_offsets(const HipoSplit *split, const HipoEntry *entry, HipoDivisor row_width,
                        guint32 *offsets)
{
    const guint8 *sizes = hipo_entry_sizes(split, entry);
    const gsize events = split->record.header.events;
    guint32 rows = 0;
    offsets[0] = 0;
    for (gsize event = 0; event < events; event++) {
        rows += hipo_divide(row_width, hipo_load32(sizes + event * WORD));
        offsets[event + 1] = rows;
    }
}

HipoStream hipo_entry_stream(const HipoSplit *split, const HipoEntry *entry, guint n)
{
    HipoStream stream = {0};
    for (guint i = 0; i <= n; i++)
        hipo_stream_step(split, entry, i, &stream);
    return stream;
}

static gboolean check_stream(const HipoSplit *split, const HipoStream *stream, GError **error)
{
    const HipoHeader *header = &split->record.header;
    if (stream->stored > header->length - stream->start)
        return HIPO_DAMAGED(error, "a stream runs past the record's end");
    if (!hipo_codec_can_expand(header->codec, stream->stored, stream->inflated) ||
        (header->codec == HIPO_CODEC_NONE && stream->stored != stream->inflated))
        return HIPO_DAMAGED(error, "a stream of %u bytes cannot hold the %u it claims",
                            stream->stored, stream->inflated);
    if (stream->encoding != HIPO_ENCODING_RAW &&
        (stream->encoding != HIPO_ENCODING_BYTE_SPLIT || stream->value_width == 0))
        return HIPO_DAMAGED(error, "encoding %u of width %u is unknown", stream->encoding,
                            stream->value_width);
    return TRUE;
}

static gboolean check_schema(const HipoSplit *split, const HipoEntry *entry, GError **error)
{
    const HipoSchema *schema = entry->slot->schema;
    if (entry->format_length != 0)
        return HIPO_DAMAGED(error, "it has a format, as only a composite may");
    if (schema->ambiguous || entry->n_columns == 0)
        return TRUE;
    if (entry->n_columns != schema->n_columns)
        return HIPO_DAMAGED(error, "it has %u columns, but its schema has %u", entry->n_columns,
                            schema->n_columns);
    HipoStream stream = {0};
    for (guint c = 0; c < schema->n_columns; c++) {
        hipo_stream_step(split, entry, c, &stream);
        if (stream.inflated != (guint64)entry->rows * schema->columns[c].width)
            return HIPO_DAMAGED(error, "column %s has %u bytes, which does not fit %u rows",
                                schema->columns[c].name, stream.inflated, entry->rows);
    }
    return TRUE;
}

/* Where the streams checked so far end. */
typedef struct {
    guint32 streams;
    guint32 position;
    guint64 inflated;
} Progress;

static gboolean check_entry(HipoSplit *split, HipoEntry *entry, Progress *progress, GError **error)
{
    entry->first_stream = progress->streams;
    entry->start = progress->position;
    guint64 bytes = 0;
    for (guint n = 0; n < hipo_entry_streams(entry); n++) {
        HipoStream stream = hipo_stream_at(split, progress->streams++, progress->position);
        if (!check_stream(split, &stream, error))
            return FALSE;
        progress->position += stream.stored;
        bytes += stream.inflated;
    }
    progress->inflated += bytes;
    if (progress->inflated > HIPO_MAX_RECORD_BYTES)
        return HIPO_DAMAGED(error, "the streams claim more than the limit of %u inflated bytes",
                            HIPO_MAX_RECORD_BYTES);

    guint32 width = entry->slot ? entry->slot->width : 1;
    guint64 rows = hipo_entry_count(split, entry, 0, split->record.header.events, &entry->events);
    if (bytes % width != 0 || rows != bytes / width)
        return HIPO_DAMAGED(error,
                            "its events' sizes are not whole rows that add up to its %u bytes",
                            (guint32)bytes);
    entry->rows = (guint32)rows;
    return !entry->slot || check_schema(split, entry, error);
}

static void count_unlisted(HipoSplit *split, const HipoEntry *entry)
{
    guint64 present = 0;
    for (gsize event = 0; event < split->record.header.events; event++)
        present += (guint64)hipo_entry_is_present(split, entry, event);
    split->record.hidden.unlisted += MAX(present, entry->events);
}

static gboolean read_entries(HipoSplit *split, const EntryTables *tables, GError **error)
{
    Progress progress = {.position = (guint32)split->record.head_length};
    for (gsize i = 0; i < split->n_entries; i++) {
        HipoEntry *entry = &split->entries[i];
        *entry = read_entry(split, tables, i);
        if (i > 0 && compare_entries(entry - 1, entry) >= 0)
            return HIPO_DAMAGED(error, "the banks of its directory are out of order");
        if (!check_entry(split, entry, &progress, error))
            return hipo_entry_blame(entry, error);
        if (!entry->slot && (entry->type != HIPO_NODE_COMPOSITE || entry->n_columns > 0))
            count_unlisted(split, entry);
    }
    guint32 unused = split->record.header.length - progress.position;
    if (unused > MAX_STREAM_PADDING)
        return HIPO_DAMAGED(error, "its streams end %u bytes before the record does", unused);
    return TRUE;
}

gboolean hipo_directory_open(HipoRecord *record, HipoDecoder *decoder, guint8 *memory,
                             GError **error)
{
    HipoSplit *split = (HipoSplit *)record;
    const guint8 *stored = record->bytes + record->head_length - split->directory_stored;
    if (!hipo_inflate_exactly(decoder, HIPO_CODEC_LZ4, stored, split->directory_stored, memory,
                              split->directory_length, error)) {
        g_prefix_error(error, "directory: ");
        return FALSE;
    }
    split->entries = (HipoEntry *)(memory + hipo_align(split->directory_length + 1));
    EntryTables tables = {0};
    return find_tables(split, memory, &tables, error) && read_entries(split, &tables, error);
}
