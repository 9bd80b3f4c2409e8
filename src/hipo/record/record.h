/* One data record, in any layout: count its rows, and extract columns.
 *
 * The caller owns all large memory and does all reading, in these steps:
 *
 *   1. hipo_record_new() on the record's first bytes
 *   2. read up to hipo_record_head_length(), then hipo_record_open()
 *   3. hipo_record_need_*() for all that it will extract, then read those ranges (split layouts
 * only)
 *   4. hipo_record_extract(), hipo_record_composites() or hipo_record_verify(), at will
 *
 * A record is used by one thread at a time. Bad bytes give HIPO_ERROR_DAMAGED. */
#pragma once

#include "hipo/codec/codec.h"
#include "hipo/schema/dictionary.h"

typedef enum {
    HIPO_LAYOUT_WHOLE,
    HIPO_LAYOUT_PER_BANK,
    HIPO_LAYOUT_PER_COLUMN,
} HipoLayout;

/* "whole-record", "per-bank", "per-column". */
const char *hipo_layout_name(HipoLayout layout);

/* Where a data record is and what it holds, by the trailer or else by its own header. */
typedef struct {
    guint64 position;
    guint32 length;
    guint32 events;
    gint64 tag;
} HipoRecordInfo;

typedef struct HipoRecord HipoRecord;

/* The bank that lists the records of a file. */
#define HIPO_ID_TRAILER HIPO_ID(32111, 1)

#define HIPO_RECORD_PEEK 4096

/* The record's bytes and each column's destination are followed by this many bytes that may be
 * read, and for a destination overwritten, so that short copies can have a fixed size. */
#define HIPO_SLACK 64

/* Parses the header and checks it against info and the limits. bytes is as long as info->length
 * and the slack, is not aligned, and holds at least the first HIPO_RECORD_PEEK bytes, or all if
 * they are fewer. A whole record may overwrite its own bytes; a split one does not. Bytes and
 * dictionary must outlive the record. */
HipoRecord *hipo_record_new(guint8 *bytes, const HipoRecordInfo *info, gboolean big_endian,
                            const HipoDictionary *dictionary, GError **error);
void hipo_record_free(HipoRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HipoRecord, hipo_record_free)

HipoLayout hipo_record_layout(const HipoRecord *record);

/* The second user word of its header. The first is the tag. */
gint64 hipo_record_user_word(const HipoRecord *record);

/* The events' bytes, inflated. */
guint64 hipo_record_data_length(const HipoRecord *record);

/* The bytes that opening needs: all of a whole record, or a split one up to its first stream. */
gsize hipo_record_head_length(const HipoRecord *record);

/* The size of the memory that opening needs. */
gsize hipo_record_memory_size(const HipoRecord *record);

/* Inflates and checks the events of a whole record, or the directory of a split one, and counts
 * all banks. memory is page-aligned, and stays in use until the record is freed. */
gboolean hipo_record_open(HipoRecord *record, HipoDecoder *decoder, guint8 *memory, GError **error);

typedef struct {
    guint32 id;
    guint32 rows;
    guint32 events; /* that have at least one row */
} HipoBankCount;

/* Appends a HipoBankCount for each bank of the dictionary that has rows in the events from first
 * up to end, in the order of their ids. For all events this costs next to nothing. */
void hipo_record_count(HipoRecord *record, guint32 first, guint32 end, GArray *counts);

/* Nodes that are no fault, but that no bank shows. */
typedef struct {
    guint64 repeats;  /* a bank or composite again, within one event */
    guint64 unlisted; /* banks that the dictionary lacks, and plain nodes */
} HipoHidden;

HipoHidden hipo_record_hidden(const HipoRecord *record);

/* In the functions below a schema is one of the record's dictionary that is not ambiguous, a
 * composite's, or hipo_events_schema(), of which only the tag can be extracted. */

/* Its rows in all events. This needs no stream. */
guint32 hipo_record_rows(HipoRecord *record, const HipoSchema *schema);

typedef struct {
    guint32 start; /* from the start of the record */
    guint32 length;
} HipoRange;

/* What must be at hand for step 4. A whole record needs nothing. */
typedef struct {
    GArray *ranges;     /* HipoRange is appended, in no order, and may repeat */
    gsize scratch_size; /* raised as needed */
} HipoNeeds;

/* selected has a flag for each column. With none set, only the offsets are needed. */
void hipo_record_need_columns(HipoRecord *record, const HipoSchema *schema, const guint8 *selected,
                              HipoNeeds *needs);
void hipo_record_need_composites(HipoRecord *record, HipoNeeds *needs);
void hipo_record_need_all(HipoRecord *record, HipoNeeds *needs);

/* Writes events + 1 row offsets, and the little-endian values of each column whose destination is
 * not NULL. It never writes more than hipo_record_rows() rows and the slack to one. A
 * composite is cut by its schema's widths: hipo_record_composites() tells whether those hold. */
gboolean hipo_record_extract(HipoRecord *record, HipoDecoder *decoder, guint8 *scratch,
                             const HipoSchema *schema, guint32 *offsets, guint8 *const *columns,
                             GError **error);

/* Until it is called with NULL, extraction may treat all but these events, which ascend, as having
 * no rows. It does so where that spares work. The array is borrowed. */
void hipo_record_want(HipoRecord *record, const guint32 *events, guint32 count);

typedef struct {
    HipoBankCount count;
    char format[256]; /* one lower-case letter or digit after another, as in the file; "" where it
                         is malformed, varies within the record, or does not divide the payload, and
 then no rows are counted */
} HipoCompositeCount;

/* Appends a HipoCompositeCount for each composite in the events from first up to end, with rows or
 * without, in the order of their ids. */
gboolean hipo_record_composites(HipoRecord *record, HipoDecoder *decoder, guint8 *scratch,
                                guint32 first, guint32 end, GArray *counts, GError **error);

/* Checks all that opening has not: after this, no extraction of a bank fails. */
gboolean hipo_record_verify(HipoRecord *record, HipoDecoder *decoder, guint8 *scratch,
                            GError **error);
