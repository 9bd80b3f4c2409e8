/* The view for events.hipo: an uncompressed record for each record of the source that gives events.
 * One pass measures them. */
#include "view/hipo/hipo.h"

#include "base/search.h"
#include "hipo/error.h"
#include "view/hipo/frame.h"

/* Which record of the source one of the file comes from. */
typedef struct {
    guint32 member;
    guint32 record;
} Origin;

/* Immutable once it is made. */
typedef struct {
    Frame *frame;
    GArray *origins;
    WireRecord last; /* while it is made: the record that further batches may join */
} Layout;

typedef struct {
    const Layout *layout;
    WholeEvents *whole;
} Hipo;

static void layout_free(Layout *layout)
{
    frame_free(layout->frame);
    g_array_unref(layout->origins);
    g_free(layout);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

static gboolean end_record(Layout *layout, GError **error)
{
    return layout->last.events == 0 || frame_add_record(layout->frame, &layout->last, error);
}

static gboolean measure(gpointer data, const Batch *batch, GError **error)
{
    Layout *layout = data;
    GArray *origins = layout->origins;
    const Origin *last = origins->len ? &g_array_index(origins, Origin, origins->len - 1) : NULL;
    if (!last || last->member != batch->member || last->record != batch->record) {
        if (!end_record(layout, error) || !frame_note_file(layout->frame, batch->file, error))
            return FALSE;
        g_array_append_vals(origins, &(Origin){batch->member, batch->record}, 1);
        layout->last = (WireRecord){.tag = batch->tag, .user_word = batch->user_word};
    }
    layout->last.events += batch->count;
    layout->last.data_length += batch->starts[batch->count] - batch->starts[0];
    return TRUE;
}

/* The dataset owns the result. */
static const Layout *lay_out(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    const Layout *known = dataset_recall(spec->dataset, &hipo_format);
    if (known)
        return known;
    g_autoptr(WholeEvents) whole = whole_events_new(spec->dataset);
    g_autoptr(Layout) layout = g_new(Layout, 1);
    *layout = (Layout){frame_new(whole, FALSE), g_array_new(FALSE, FALSE, sizeof(Origin))};
    if (!whole_events_visit_all(whole, TRUE, measure, layout, cancel, error) ||
        !end_record(layout, error) || !frame_finish(layout->frame, error))
        return NULL;

    /* Reads need the slices, which the row index can tell just now. */
    gsize memory = g_bytes_get_size(layout->frame->preamble) +
                   g_bytes_get_size(layout->frame->trailer) +
                   layout->origins->len * (sizeof(Origin) + sizeof(WireRecord) + sizeof(guint64));
    if (!dataset_summary(spec->dataset, cancel, error))
        return NULL;
    if (!format_check_layout(spec->dataset, "events.hipo", memory, error)) {
        g_prefix_error(error, "%s: ", whole_events_location(whole));
        return NULL;
    }
    return dataset_remember(spec->dataset, &hipo_format, g_steal_pointer(&layout), memory,
                            (GDestroyNotify)layout_free);
}

static gboolean hipo_size_is_known(const ViewSpec *spec)
{
    return dataset_recall(spec->dataset, &hipo_format) != NULL;
}

static gboolean hipo_size(const ViewSpec *spec, guint64 *size, Cancel *cancel, GError **error)
{
    const Layout *layout = lay_out(spec, cancel, error);
    if (layout)
        *size = frame_end(layout->frame) + g_bytes_get_size(layout->frame->trailer);
    return layout != NULL;
}

static gpointer hipo_open(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    const Layout *layout = lay_out(spec, cancel, error);
    return layout ? g_memdup2(&(Hipo){layout, whole_events_new(spec->dataset)}, sizeof(Hipo))
                  : NULL;
}

static void hipo_free(gpointer state)
{
    whole_events_free(((Hipo *)state)->whole);
    g_free(state);
}

/* A range of a record's index and events. */
typedef struct {
    const WireRecord *record;
    Range range;
} Body;

static gboolean put_body(gpointer data, const Batch *batch, GError **error)
{
    Body *body = data;
    const guint32 *starts = batch->starts;
    if (batch->count != body->record->events ||
        starts[batch->count] - starts[0] != body->record->data_length)
        return HIPO_DAMAGED(error, "%s: record %u: its events are not those measured",
                            batch->file->name, batch->record);

    Range index = range_take(&body->range, batch->count * sizeof(guint32));
    guint64 event = index.position / sizeof(guint32);
    for (index.position %= sizeof(guint32); index.length > 0; event++)
        range_put(&index, &(guint32){starts[event + 1] - starts[event]}, sizeof(guint32));
    range_put(&body->range, batch->bytes + starts[0], body->record->data_length);
    return TRUE;
}

static gboolean put_records(const Hipo *hipo, Range range, Cancel *cancel, GError **error)
{
    const Frame *frame = hipo->layout->frame;
    const guint64 *positions = (const guint64 *)frame->positions->data;
    gsize i = search_part(positions, frame->records->len, positions[0] + range.position);
    for (range.position -= positions[i] - positions[0]; range.length > 0; i++) {
        const WireRecord *record = &g_array_index(frame->records, WireRecord, i);
        Origin origin = g_array_index(hipo->layout->origins, Origin, i);
        wire_put_record_header(&range, record);
        Body body = {record,
                     range_take(&range, record->events * sizeof(guint32) + record->data_length)};
        wire_put_padding(&range, record);
        if (body.range.length > 0 &&
            !whole_events_visit_record(hipo->whole, origin.member, origin.record, put_body, &body,
                                       cancel, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean hipo_read(gpointer state, guint64 position, gsize length, guint8 *bytes,
                          Cancel *cancel, GError **error)
{
    const Frame *frame = ((Hipo *)state)->layout->frame;
    Range range = {position, length};
    range.bytes = bytes;
    frame_put_head(frame, &range);
    Range records =
        range_take(&range, frame_end(frame) - g_array_index(frame->positions, guint64, 0));
    range_put(&range, g_bytes_get_data(frame->trailer, NULL), g_bytes_get_size(frame->trailer));
    return put_records(state, records, cancel, error);
}

const Format hipo_format = {
    .size_is_known = hipo_size_is_known,
    .size = hipo_size,
    .open = hipo_open,
    .read = hipo_read,
    .free = hipo_free,
};
