/* The directory of a per-bank or per-column record, which lists streams that are compressed alone.
 * A per-bank record is read as a per-column one in which every bank is opaque. */
#pragma once

#include "hipo/bytes.h"
#include "hipo/record/layout.h"

#define HIPO_ENCODING_RAW 0
#define HIPO_ENCODING_BYTE_SPLIT 1

/* One bank of the directory, which may also be a composite or a plain node. */
typedef struct {
    guint32 id;
    guint8 type;
    guint8 format_length;
    guint16 n_columns;    /* 0 if it is opaque: one stream of whole payloads */
    guint32 first_stream; /* an index */
    guint32 start;        /* of that stream, in the record */
    const HipoSlot *slot; /* NULL unless it is a bank of the dictionary */
    guint32 rows;
    guint32 events; /* that have rows */
} HipoEntry;

typedef struct {
    guint32 index;
    guint32 start; /* in the record */
    guint32 stored;
    guint32 inflated;
    guint encoding;
    guint value_width; /* for the encoding */
    guint32 checksum;  /* 0 if there is none */
} HipoStream;

typedef struct {
    HipoRecord record;
    guint version;
    guint32 n_entries;
    guint32 directory_stored;
    guint32 directory_length;
    HipoEntry *entries; /* ascending by id and type */

    /* The directory's tables, unaligned. */
    const guint8 *tags;
    const guint8 *presence;
    const guint8 *sizes;
    const guint8 *stored_sizes;
    const guint8 *inflated_sizes;
    gsize stream_stride;     /* within those two */
    const guint8 *encodings; /* NULL before per-column version 3 */
    const guint8 *checksums; /* likewise */
} HipoSplit;

/* The plan and open of HipoLayoutOps. */
gboolean hipo_directory_plan(HipoRecord *record, GError **error);
gboolean hipo_directory_open(HipoRecord *record, HipoDecoder *decoder, guint8 *memory,
                             GError **error);

/* The entry of this id and node type, or NULL. */
const HipoEntry *hipo_directory_find(const HipoSplit *split, guint32 id, guint type);

/* The rows, and the events that have some, from first up to end. A size that is no multiple of the
 * row makes the rows more than a record can hold. */
guint64 hipo_entry_count(const HipoSplit *split, const HipoEntry *entry, guint32 first, guint32 end,
                         guint32 *events);

/* Writes events + 1 row offsets. */
void hipo_entry_offsets(const HipoSplit *split, const HipoEntry *entry, HipoDivisor row_width,
                        guint32 *offsets);

/* The entry's stream number n. */
HipoStream hipo_entry_stream(const HipoSplit *split, const HipoEntry *entry, guint n);

/* Puts the entry's name before the error's message. Returns FALSE. */
gboolean hipo_entry_blame(const HipoEntry *entry, GError **error);

static inline guint hipo_entry_streams(const HipoEntry *entry)
{
    return MAX(entry->n_columns, 1);
}

/* Its payload bytes in each event, as unaligned 32-bit numbers. */
static inline const guint8 *hipo_entry_sizes(const HipoSplit *split, const HipoEntry *entry)
{
    return split->sizes +
           (gsize)(entry - split->entries) * split->record.header.events * sizeof(guint32);
}

static inline gboolean hipo_entry_is_present(const HipoSplit *split, const HipoEntry *entry,
                                             gsize event)
{
    gsize index = (gsize)(entry - split->entries);
    return split->presence[event * ((split->n_entries + 7) / 8) + index / 8] >> index % 8 & 1;
}

/* The stream of this index, which starts there. */
static inline HipoStream hipo_stream_at(const HipoSplit *split, guint32 index, guint32 start)
{
    guint code = split->encodings ? split->encodings[index] : 0;
    return (HipoStream){
        .index = index,
        .start = start,
        .stored = hipo_load32(split->stored_sizes + index * split->stream_stride),
        .inflated = hipo_load32(split->inflated_sizes + index * split->stream_stride),
        .encoding = code & 15,
        .value_width = code >> 4,
        .checksum = split->checksums ? hipo_load32(split->checksums + index * sizeof(guint32)) : 0,
    };
}

/* Moves on to the entry's stream number n, from number n - 1 if there is one. */
static inline void hipo_stream_step(const HipoSplit *split, const HipoEntry *entry, guint n,
                                    HipoStream *stream)
{
    guint32 start = n == 0 ? entry->start : stream->start + stream->stored;
    *stream = hipo_stream_at(split, entry->first_stream + n, start);
}
