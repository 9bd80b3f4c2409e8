/* The headers of the file and of a record, word by word. */
#include "view/hipo/wire.h"

#include <lz4.h>

#define VERSION 6
#define WORD 4U
#define HEADER_WORDS (HIPO_HEADER_BYTES / WORD)
#define STORED_PADDING_SHIFT 24
#define TYPE_LZ4 (1U << 28)

static guint32 stored_length(const WireRecord *record)
{
    return record->lz4_length ? record->lz4_length : record->events * WORD + record->data_length;
}

static guint32 padding_of(const WireRecord *record)
{
    return (WORD - stored_length(record) % WORD) % WORD;
}

guint32 wire_record_length(const WireRecord *record)
{
    return HIPO_HEADER_BYTES + stored_length(record) + padding_of(record);
}

void wire_put_file_header(Range *range, guint32 dictionary_length, guint64 trailer_position)
{
    guint32 words[HEADER_WORDS] = {
        [1] = 1, /* the file's number */
        [2] = HEADER_WORDS,
        [5] = VERSION,
        [6] = dictionary_length,
        [7] = HIPO_MAGIC,
    };
    memcpy(words, "HIPO", WORD);
    memcpy(&words[10], &trailer_position, sizeof trailer_position);
    range_put(range, words, sizeof words);
}

void wire_put_record_header(Range *range, const WireRecord *record)
{
    guint32 length = wire_record_length(record) / WORD;
    guint32 words[HEADER_WORDS] = {
        [0] = length,
        [2] = HEADER_WORDS,
        [3] = record->events,
        [4] = record->events * WORD, /* the index */
        [5] = VERSION | padding_of(record) << STORED_PADDING_SHIFT,
        [7] = HIPO_MAGIC,
        [8] = record->data_length,
        [9] = (length - HEADER_WORDS) | (record->lz4_length ? TYPE_LZ4 : 0),
    };
    memcpy(&words[10], &record->tag, sizeof record->tag);
    memcpy(&words[12], &record->user_word, sizeof record->user_word);
    range_put(range, words, sizeof words);
}

void wire_put_padding(Range *range, const WireRecord *record)
{
    range_put(range, &(guint32){0}, padding_of(record));
}

gsize wire_bound(gsize length)
{
    return HIPO_HEADER_BYTES + (gsize)LZ4_compressBound((int)length) + WORD;
}

void wire_write_record(WireRecord *record, const guint8 *plain, gboolean compress, guint8 *out)
{
    int length = (int)(record->events * WORD + record->data_length);
    guint8 *body = out + HIPO_HEADER_BYTES;
    record->lz4_length = 0;
    if (compress && length > 0)
        record->lz4_length = (guint32)LZ4_compress_default((const char *)plain, (char *)body,
                                                           length, LZ4_compressBound(length));
    else if (length > 0)
        memcpy(body, plain, (gsize)length);
    Range range = {0, wire_record_length(record), out};
    wire_put_record_header(&range, record);
    range_take(&range, stored_length(record));
    wire_put_padding(&range, record);
}
