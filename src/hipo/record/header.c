/* The header that every record begins with. */
#include "hipo/record/header.h"

#include "hipo/bytes.h"
#include "hipo/error.h"
#include "hipo/limits.h"

enum {
    LENGTH_AT = 0,
    HEADER_LENGTH_AT = 8,
    EVENTS_AT = 12,
    INDEX_LENGTH_AT = 16,
    BITS_AT = 20,
    USER_LENGTH_AT = 24,
    DATA_LENGTH_AT = 32,
    COMPRESSION_AT = 36,
    TAG_AT = 40,
    USER_WORD_AT = 48,
};

#define UNASSIGNED_TYPE 15
#define SMALLEST_EVENT 16

static const struct {
    HipoCodec codec;
    HipoLayout layout;
} types[UNASSIGNED_TYPE + 1] = {
    [0] = {HIPO_CODEC_NONE, HIPO_LAYOUT_WHOLE},
    [1] = {HIPO_CODEC_LZ4, HIPO_LAYOUT_WHOLE},
    [2] = {HIPO_CODEC_LZ4, HIPO_LAYOUT_WHOLE},
    [3] = {HIPO_CODEC_GZIP, HIPO_LAYOUT_WHOLE},
    [4] = {HIPO_CODEC_ZSTD, HIPO_LAYOUT_WHOLE},
    [5] = {HIPO_CODEC_ZSTD, HIPO_LAYOUT_PER_BANK},
    [6] = {HIPO_CODEC_LZ4, HIPO_LAYOUT_PER_BANK},
    [7] = {HIPO_CODEC_LZ4, HIPO_LAYOUT_PER_COLUMN},
    [8] = {HIPO_CODEC_ZSTD, HIPO_LAYOUT_PER_COLUMN},
    [9] = {HIPO_CODEC_LZ4, HIPO_LAYOUT_PER_BANK},
    [10] = {HIPO_CODEC_LZ4, HIPO_LAYOUT_PER_COLUMN},
    [11] = {HIPO_CODEC_GZIP, HIPO_LAYOUT_PER_BANK},
    [12] = {HIPO_CODEC_GZIP, HIPO_LAYOUT_PER_COLUMN},
    [13] = {HIPO_CODEC_NONE, HIPO_LAYOUT_PER_BANK},
    [14] = {HIPO_CODEC_NONE, HIPO_LAYOUT_PER_COLUMN},
};

const char *hipo_layout_name(HipoLayout layout)
{
    static const char *const names[] = {
        [HIPO_LAYOUT_WHOLE] = "whole-record",
        [HIPO_LAYOUT_PER_BANK] = "per-bank",
        [HIPO_LAYOUT_PER_COLUMN] = "per-column",
    };
    return names[layout];
}

gboolean hipo_check_record_limits(guint64 length, guint32 events, GError **error)
{
    if (length < HIPO_HEADER_BYTES)
        return HIPO_DAMAGED(error, "a length of %" G_GUINT64_FORMAT " bytes is less than a header",
                            length);
    if (length > HIPO_MAX_RECORD_BYTES)
        return HIPO_DAMAGED(error, "it claims %" G_GUINT64_FORMAT " bytes; the limit is %u", length,
                            HIPO_MAX_RECORD_BYTES);
    if (events > HIPO_MAX_RECORD_EVENTS)
        return HIPO_DAMAGED(error, "it claims %u events; the limit is %u", events,
                            HIPO_MAX_RECORD_EVENTS);
    return TRUE;
}

gboolean hipo_header_has_magic(const guint8 *bytes, gboolean big_endian)
{
    return hipo_word32(bytes + HIPO_MAGIC_AT, big_endian) == HIPO_MAGIC;
}

gboolean hipo_header_parse(const guint8 *bytes, gboolean big_endian, HipoHeader *header,
                           GError **error)
{
    if (!hipo_header_has_magic(bytes, big_endian))
        return HIPO_DAMAGED(error, "the record header lacks its magic number");

    guint64 length = 4 * (guint64)hipo_word32(bytes + LENGTH_AT, big_endian);
    guint64 header_length = 4 * (guint64)hipo_word32(bytes + HEADER_LENGTH_AT, big_endian);
    guint32 events = hipo_word32(bytes + EVENTS_AT, big_endian);
    guint32 index_length = hipo_word32(bytes + INDEX_LENGTH_AT, big_endian);
    if (!hipo_check_record_limits(length, events, error))
        return FALSE;
    if (header_length < HIPO_HEADER_BYTES || header_length > MIN(length, HIPO_MAX_HEADER_BYTES))
        return HIPO_DAMAGED(error,
                            "the record header claims to be %" G_GUINT64_FORMAT " bytes long",
                            header_length);
    if (index_length != 4 * events)
        return HIPO_DAMAGED(error, "an index of %u bytes does not fit %u events", index_length,
                            events);

    guint32 bits = hipo_word32(bytes + BITS_AT, big_endian);
    guint64 user_length =
        (guint64)hipo_word32(bytes + USER_LENGTH_AT, big_endian) + (bits >> 20 & 3);
    guint type = hipo_word32(bytes + COMPRESSION_AT, big_endian) >> 28;
    *header = (HipoHeader){
        .length = (guint32)length,
        .header_length = (guint32)header_length,
        .events = events,
        .user_length = (guint32)MIN(user_length, G_MAXUINT32),
        .data_length = hipo_word32(bytes + DATA_LENGTH_AT, big_endian),
        .stored_padding = (guint32)MIN(bits >> 24 & 3, length - header_length),
        .type = type,
        .codec = types[type].codec,
        .layout = types[type].layout,
        .tag = (gint64)hipo_word64(bytes + TAG_AT, big_endian),
        .user_word = (gint64)hipo_word64(bytes + USER_WORD_AT, big_endian),
    };
    return TRUE;
}

guint64 hipo_header_inflated_length(const HipoHeader *header)
{
    return 4 * (guint64)header->events + header->user_length + header->data_length;
}

gboolean hipo_header_check_contents(const HipoHeader *header, gboolean big_endian, GError **error)
{
    guint64 inflated = hipo_header_inflated_length(header);
    if (header->type == UNASSIGNED_TYPE)
        return HIPO_DAMAGED(error, "compression type %u is unassigned", header->type);
    if (big_endian && header->layout != HIPO_LAYOUT_WHOLE)
        return HIPO_DAMAGED(error, "a big-endian file cannot have compression type %u",
                            header->type);
    if (inflated > HIPO_MAX_RECORD_BYTES)
        return HIPO_DAMAGED(error,
                            "it claims %" G_GUINT64_FORMAT " inflated bytes; the limit is %u",
                            inflated, HIPO_MAX_RECORD_BYTES);
    if (header->events == 0 && header->data_length >= SMALLEST_EVENT)
        return HIPO_DAMAGED(error, "it claims no events, but %u bytes of them",
                            header->data_length);
    return TRUE;
}
