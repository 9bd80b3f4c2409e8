/* Finds a file's data records: by its trailer, or else by following their headers. */
#include "hipo/bytes.h"
#include "hipo/error.h"
#include "hipo/limits.h"
#include "hipo/outline/input.h"
#include "hipo/record/whole.h"

#define TRAILER_FRAME_BYTES (HIPO_EVENT_HEADER_BYTES + HIPO_NODE_HEADER_BYTES)
#define EXTRA_ROWS 2 /* for the dictionary and the trailer itself */

/* The widths of the columns before each, in the trailer's bank. */
enum {
    POSITION_START = 0,
    LENGTH_START = 8,
    EVENTS_START = 12,
    TAG_START = 16,
    ROW_BYTES = 32,
};

/* After a small record, the search reads ahead in the hope of more headers. */
#define SMALL_RECORD_BYTES (128U << 10)
#define SEARCH_READAHEAD (1U << 20)

#define U64 G_GUINT64_FORMAT

typedef struct {
    HipoInput *input;
    HipoOutline *outline;
    guint64 start;   /* of the first data record */
    guint64 trailer; /* as promised, or 0 */
    gboolean has_bank;
} Search;

static gboolean add_record(Search *search, const HipoRecordInfo *info, GError **error)
{
    GArray *records = search->outline->records;
    if (records->len == HIPO_MAX_RECORDS)
        return HIPO_DAMAGED(error, "the file has more than the limit of %u records",
                            HIPO_MAX_RECORDS);
    if (!hipo_input_check_memory(search->input, ((guint64)records->len + 1) * sizeof *info,
                                 error)) {
        g_prefix_error(error, "the list of records: ");
        return FALSE;
    }
    g_array_append_val(records, *info);
    return TRUE;
}

static guint64 records_end(const Search *search)
{
    const GArray *records = search->outline->records;
    if (records->len == 0)
        return search->start;
    const HipoRecordInfo *last = &g_array_index(records, HipoRecordInfo, records->len - 1);
    return last->position + last->length;
}

static HipoRecordInfo read_row(const guint8 *bank, gsize rows, gsize index, gboolean big_endian)
{
    return (HipoRecordInfo){
        .position = hipo_word64(bank + rows * POSITION_START + index * 8, big_endian),
        .length = hipo_word32(bank + rows * LENGTH_START + index * 4, big_endian),
        .events = hipo_word32(bank + rows * EVENTS_START + index * 4, big_endian),
        .tag = (gint64)hipo_word64(bank + rows * TAG_START + index * 8, big_endian),
    };
}

static gboolean take_record(Search *search, const HipoRecordInfo *info, GError **error)
{
    if (info->position < search->start || info->position == search->trailer)
        return TRUE;
    if (info->position != records_end(search))
        return HIPO_DAMAGED(error, "it points at byte %" U64 " instead of %" U64, info->position,
                            records_end(search));
    return hipo_check_record_limits(info->length, info->events, error) &&
           add_record(search, info, error);
}

static gboolean take_rows(const HipoNode *node, gpointer data, GError **error)
{
    Search *search = data;
    if (node->id != HIPO_ID_TRAILER || search->has_bank)
        return TRUE;
    search->has_bank = TRUE;
    if (node->length % ROW_BYTES != 0)
        return HIPO_DAMAGED(error, "its bank of %u bytes is not whole rows", node->length);
    gsize rows = node->length / ROW_BYTES;
    for (gsize i = 0; i < rows; i++) {
        HipoRecordInfo info = read_row(node->payload, rows, i, search->input->big_endian);
        if (!take_record(search, &info, error)) {
            g_prefix_error(error, "row %zu: ", i);
            return FALSE;
        }
    }
    return TRUE;
}

static gboolean read_trailer(Search *search, const HipoHeader *header, GError **error)
{
    if (header->events != 1)
        return HIPO_DAMAGED(error, "it has %u events instead of one", header->events);
    if (!hipo_input_visit(search->input, search->trailer, header, take_rows, search, error))
        return FALSE;
    /* A writer may omit the bank when it has no rows. */
    gboolean is_blank = header->data_length == HIPO_EVENT_HEADER_BYTES &&
                        search->trailer + header->length == search->input->size;
    if (!search->has_bank && !is_blank)
        return HIPO_DAMAGED(error, "it lacks the bank that lists the records");
    if (records_end(search) != search->trailer)
        return HIPO_DAMAGED(error, "the records that it lists end at byte %" U64,
                            records_end(search));
    return TRUE;
}

/* Takes the cause. */
static void set_cut(Search *search, guint64 position, char *cause)
{
    search->outline->cut = cause;
    search->outline->cut_position = position;
}

/* Sets found to whether a record header stands there. Fails only if the read does. */
static gboolean probe_header(Search *search, guint64 position, gboolean *found, GError **error)
{
    g_autoptr(GError) fault = NULL;
    HipoHeader header;
    *found = hipo_input_header(search->input, position, &header, &fault);
    return *found || hipo_error_is_damage(fault) || hipo_error_pass_on(error, &fault);
}

static gboolean spot_trailer_bank(const HipoNode *node, gpointer found,
                                  GError **error G_GNUC_UNUSED)
{
    if (node->id == HIPO_ID_TRAILER)
        *(gboolean *)found = TRUE;
    return TRUE;
}

/* No flag marks a trailer, but few other records have its size, and those alone are inflated. */
static gboolean probe_trailer(Search *search, guint64 position, const HipoHeader *header,
                              gboolean *found, GError **error)
{
    *found = FALSE;
    if (header->events != 1 || header->layout != HIPO_LAYOUT_WHOLE ||
        header->data_length % ROW_BYTES != TRAILER_FRAME_BYTES)
        return TRUE;
    guint rows = header->data_length / ROW_BYTES;
    guint records = search->outline->records->len;
    if (rows < records || rows > records + EXTRA_ROWS) {
        /* A trailer with the wrong rows must still not become an event. */
        gboolean more = FALSE;
        if (!probe_header(search, position + header->length, &more, error))
            return FALSE;
        if (more)
            return TRUE;
    }
    g_autoptr(GError) fault = NULL;
    if (hipo_input_visit(search->input, position, header, spot_trailer_bank, found, &fault) ||
        hipo_error_is_damage(fault))
        return TRUE;
    if (fault->domain == HIPO_ERROR)
        g_prefix_error(&fault, "the record at byte %" U64 ": ", position);
    return hipo_error_pass_on(error, &fault);
}

/* The header of a record that lies within the file and before the promised trailer. */
static gboolean next_header(Search *search, guint64 position, HipoHeader *header, GError **error)
{
    if (!hipo_input_header(search->input, position, header, error))
        return FALSE;
    if (!hipo_input_holds(search->input, position, header->length))
        return HIPO_DAMAGED(error, "the file ends at byte %" U64 ", within its %u bytes",
                            search->input->size, header->length);
    if (position < search->trailer && position + header->length > search->trailer)
        return HIPO_DAMAGED(error, "it overlaps the trailer that is promised at byte %" U64,
                            search->trailer);
    return TRUE;
}

/* What follows the trailer of an unclosed file is stale, unless it looks like more data. */
static gboolean end_at_trailer(Search *search, guint64 after, GError **error)
{
    gboolean more = FALSE;
    if (!probe_header(search, after, &more, error))
        return FALSE;
    if (more)
        set_cut(search, after,
                g_strdup_printf("a record follows the trailer, at byte %" U64, after));
    return TRUE;
}

static gboolean follow_headers(Search *search, GError **error)
{
    HipoOutline *outline = search->outline;
    guint64 position = search->start;
    while (position != (outline->closed ? search->trailer : search->input->size)) {
        g_autoptr(GError) fault = NULL;
        HipoHeader header;
        gboolean is_trailer = FALSE;
        if (position == search->input->size) {
            set_cut(search, position,
                    g_strdup_printf("the file ends at byte %" U64
                                    ", but its header promises a trailer at byte %" U64,
                                    position, search->trailer));
            return TRUE;
        }
        if (!next_header(search, position, &header, &fault)) {
            if (!hipo_error_is_damage(fault))
                return hipo_error_pass_on(error, &fault);
            set_cut(search, position,
                    g_strdup_printf("record %u at byte %" U64 ": %s", outline->records->len,
                                    position, fault->message));
            return TRUE;
        }
        HipoRecordInfo info = {position, header.length, header.events, header.tag};
        search->input->readahead = header.length < SMALL_RECORD_BYTES ? SEARCH_READAHEAD : 0;
        if (!probe_trailer(search, position, &header, &is_trailer, error) ||
            (!is_trailer && !add_record(search, &info, error)))
            return FALSE;
        position += header.length;
        if (is_trailer && !outline->closed)
            return end_at_trailer(search, position, error);
    }
    return TRUE;
}

/* The headers have led to where an unusable trailer is promised. That proves the records complete,
 * unless the file ends too soon or the promise points at a data record. length is 0 if unknown. */
static gboolean check_last_header(Search *search, guint32 length, GError **error)
{
    gboolean more = FALSE;
    if (!hipo_input_holds(search->input, search->trailer, MAX(length, HIPO_HEADER_BYTES))) {
        set_cut(
            search, search->trailer,
            g_strdup_printf("the file ends at byte %" U64
                            ", short of the whole trailer that its header promises at byte %" U64,
                            search->input->size, search->trailer));
        return TRUE;
    }
    if (length == 0 || search->has_bank)
        return TRUE;
    if (!probe_header(search, search->trailer + length, &more, error))
        return FALSE;
    if (more)
        set_cut(search, search->trailer,
                g_strdup_printf("the header promises a trailer at byte %" U64
                                ", but the records go on",
                                search->trailer));
    return TRUE;
}

/* Stale bytes may follow the trailer, but a file header there means that files were joined. */
static gboolean end_closed_file(Search *search, guint64 after, GError **error)
{
    if (!hipo_input_holds(search->input, after, HIPO_HEADER_BYTES))
        return TRUE;
    const guint8 *bytes = hipo_input_peek(search->input, after, HIPO_HEADER_BYTES, error);
    if (!bytes)
        return FALSE;
    gboolean has_identifier = memcmp(bytes, "HIPO", 4) == 0 || memcmp(bytes, "HREC", 4) == 0;
    if (has_identifier &&
        (hipo_header_has_magic(bytes, FALSE) || hipo_header_has_magic(bytes, TRUE)))
        set_cut(search, after,
                g_strdup_printf("another HIPO file follows at byte %" U64 ", as after cat", after));
    return TRUE;
}

/* That is a bare header. Most writers gave its length in bytes, where words are meant. */
static gboolean is_hipo3_trailer(const Search *search, const HipoHeader *header)
{
    gboolean is_bare =
        header->length == header->header_length || header->length == 4 * header->header_length;
    return is_bare && header->events == 0 && search->trailer >= search->start &&
           g_bytes_get_size(search->outline->schemas) == 0;
}

gboolean hipo_find_records(HipoInput *input, guint64 start, guint64 trailer, HipoOutline *outline,
                           GError **error)
{
    Search search = {input, outline, start, trailer, FALSE};
    if (!outline->closed)
        return follow_headers(&search, error);

    g_autoptr(GError) fault = NULL;
    HipoHeader header = {0};
    if (hipo_input_header(input, trailer, &header, &fault)) {
        if (is_hipo3_trailer(&search, &header)) {
            hipo_error_set_hipo3(error, "its trailer is a bare header");
            return FALSE;
        }
        if (read_trailer(&search, &header, &fault))
            return end_closed_file(&search, trailer + header.length, error);
    }
    if (fault->domain != HIPO_ERROR)
        return hipo_error_pass_on(error, &fault);
    outline->trailer_fault =
        g_strdup_printf("trailer at byte %" U64 ": %s", trailer, fault->message);
    g_array_set_size(outline->records, 0);
    if (!follow_headers(&search, error))
        return FALSE;
    return outline->cut || check_last_header(&search, header.length, error);
}
