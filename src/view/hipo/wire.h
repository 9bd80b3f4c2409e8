/* The headers of a plain HIPO file: little-endian, with whole records. */
#pragma once

#include "hipo/record/whole.h"
#include "view/range.h"

typedef struct {
    guint32 events;
    guint32 data_length; /* of the events together */
    gint64 tag;
    gint64 user_word;
    guint32 lz4_length; /* of index and events together; 0 if they are not compressed */
} WireRecord;

/* With its header and padding. */
guint32 wire_record_length(const WireRecord *record);

void wire_put_file_header(Range *range, guint32 dictionary_length, guint64 trailer_position);
void wire_put_record_header(Range *range, const WireRecord *record);

/* What ends that record. */
void wire_put_padding(Range *range, const WireRecord *record);

/* The most bytes that a record takes whose index and events have this length. */
gsize wire_bound(gsize length);

/* Writes a whole record from its index and events, and sets lz4_length. out has that bound. */
void wire_write_record(WireRecord *record, const guint8 *plain, gboolean compress, guint8 *out);
