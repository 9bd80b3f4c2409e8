/* The dictionary record waits for the first event, which tells whose config it gets. */
#include "view/hipo/frame.h"

#include "hipo/error.h"
#include "view/hipo/preamble.h"

/* position, length, entries and the two user words */
#define TRAILER_ROW_BYTES 32U
#define MAX_RECORDS (HIPO_NODE_LENGTH_MASK / TRAILER_ROW_BYTES)

Frame *frame_new(const WholeEvents *whole, gboolean compress)
{
    Frame *frame = g_new(Frame, 1);
    *frame = (Frame){whole, compress, .records = g_array_new(FALSE, FALSE, sizeof(WireRecord)),
                     .positions = g_array_new(FALSE, FALSE, sizeof(guint64))};
    return frame;
}

void frame_free(Frame *frame)
{
    g_bytes_unref(frame->preamble);
    g_bytes_unref(frame->trailer);
    g_array_unref(frame->records);
    g_array_unref(frame->positions);
    g_free(frame);
}

static gboolean begin(Frame *frame, const File *file, GError **error)
{
    g_autoptr(GPtrArray) notes = preamble_notes(file ? file->outline : NULL);
    frame->preamble =
        preamble_make(whole_events_dictionary(frame->whole), notes, frame->compress, error);
    if (!frame->preamble) {
        g_prefix_error(error, "%s: ", whole_events_location(frame->whole));
        return FALSE;
    }
    guint64 position = HIPO_HEADER_BYTES + g_bytes_get_size(frame->preamble);
    g_array_append_val(frame->positions, position);
    frame->first_file = frame->last_file = file;
    return TRUE;
}

static gboolean have_equal_notes(const File *file, const File *other)
{
    g_autoptr(GPtrArray) notes = preamble_notes(file->outline);
    g_autoptr(GPtrArray) others = preamble_notes(other->outline);
    gboolean equal = notes->len == others->len;
    for (guint i = 0; equal && i < notes->len; i++)
        equal = g_bytes_equal(notes->pdata[i], others->pdata[i]);
    return equal;
}

gboolean frame_note_file(Frame *frame, const File *file, GError **error)
{
    if (!frame->preamble)
        return begin(frame, file, error);
    if (file != frame->last_file && !frame->differing && !have_equal_notes(frame->first_file, file))
        frame->differing = file;
    frame->last_file = file;
    return TRUE;
}

guint64 frame_end(const Frame *frame)
{
    return g_array_index(frame->positions, guint64, frame->records->len);
}

gboolean frame_add_record(Frame *frame, const WireRecord *record, GError **error)
{
    if (frame->records->len == MAX_RECORDS)
        return HIPO_LOSSY(error, "%s: one HIPO file can list %u records; select fewer events",
                          whole_events_location(frame->whole), MAX_RECORDS);
    guint64 end = frame_end(frame) + wire_record_length(record);
    g_array_append_vals(frame->records, record, 1);
    g_array_append_val(frame->positions, end);
    return TRUE;
}

static void put_trailer_columns(const Frame *frame, Range *range)
{
    const WireRecord *records = (const WireRecord *)frame->records->data;
    guint rows = frame->records->len;
    range_put(range, frame->positions->data, rows * sizeof(guint64));
    for (guint i = 0; i < rows; i++)
        range_put(range, &(guint32){wire_record_length(&records[i])}, sizeof(guint32));
    for (guint i = 0; i < rows; i++)
        range_put(range, &records[i].events, sizeof records->events);
    for (guint i = 0; i < rows; i++)
        range_put(range, &records[i].tag, sizeof records->tag);
    for (guint i = 0; i < rows; i++)
        range_put(range, &records[i].user_word, sizeof records->user_word);
}

gboolean frame_finish(Frame *frame, GError **error)
{
    g_autoptr(GPtrArray) files = whole_events_files(frame->whole);
    if (!frame->preamble && !begin(frame, files->len > 0 ? files->pdata[0] : NULL, error))
        return FALSE;
    if (frame->first_file && frame->differing)
        g_message("%s: the new HIPO file has the config and tag names of %s; those of %s differ",
                  whole_events_location(frame->whole), frame->first_file->name,
                  frame->differing->name);
    whole_events_log(g_steal_pointer(&frame->whole));

    guint32 bank_length = frame->records->len * TRAILER_ROW_BYTES;
    WireRecord record = {1, HIPO_EVENT_HEADER_BYTES + HIPO_NODE_HEADER_BYTES + bank_length};
    guint64 node = hipo_node_header(HIPO_ID_TRAILER, HIPO_NODE_BANK, bank_length);
    Range range = {0, wire_record_length(&record), g_malloc(wire_record_length(&record))};
    frame->trailer = g_bytes_new_take(range.bytes, range.length);
    wire_put_record_header(&range, &record);
    range_put(&range, &record.data_length, sizeof record.data_length);
    hipo_event_header(range_take(&range, HIPO_EVENT_HEADER_BYTES).bytes, record.data_length, 0);
    range_put(&range, &node, sizeof node);
    put_trailer_columns(frame, &range);
    return TRUE;
}

void frame_put_head(const Frame *frame, Range *range)
{
    gsize size = 0;
    const void *preamble = g_bytes_get_data(frame->preamble, &size);
    wire_put_file_header(range, (guint32)size, frame_end(frame));
    range_put(range, preamble, size);
}
