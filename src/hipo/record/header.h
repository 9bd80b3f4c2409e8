/* The header that every record begins with. */
#pragma once

#include "hipo/record/record.h"

#define HIPO_HEADER_BYTES 56 /* the least, for the file header too */
#define HIPO_MAGIC 0xc0da0100U
#define HIPO_MAGIC_AT 28

/* Lengths are in bytes. */
typedef struct {
    guint32 length; /* of the whole record */
    guint32 header_length;
    guint32 events;
    guint32 user_length;    /* between the index and the events, with its padding */
    guint32 data_length;    /* the events, inflated */
    guint32 stored_padding; /* after the compressed bytes */
    guint type;             /* of compression, as the file numbers it */
    HipoCodec codec;
    HipoLayout layout;
    gint64 tag;
    gint64 user_word; /* the second; the first is the tag */
} HipoHeader;

/* Whether these HIPO_HEADER_BYTES, of a file or a record, have the magic number in this order. */
gboolean hipo_header_has_magic(const guint8 *bytes, gboolean big_endian);

/* Parses HIPO_HEADER_BYTES. It checks only what is needed to step over the record and to count its
 * events, so that a search can go on past a record that cannot be read. */
gboolean hipo_header_parse(const guint8 *bytes, gboolean big_endian, HipoHeader *header,
                           GError **error);

/* Checks the rest: the compression type and the inflated size. */
gboolean hipo_header_check_contents(const HipoHeader *header, gboolean big_endian, GError **error);

/* The index, user header and events of a whole record. */
guint64 hipo_header_inflated_length(const HipoHeader *header);

/* Checks a record's length and event count, whoever claims them, against the limits. */
gboolean hipo_check_record_limits(guint64 length, guint32 events, GError **error);
