/* Turning the event lists of records, or picked numbers, into slices. */
#include "engine/scan/select.h"

#include "engine/core/error.h"
#include "engine/scan/pass.h"
#include "hipo/error.h"

static gboolean unpack(gpointer events, G_GNUC_UNUSED gsize slice, const Block *block,
                       G_GNUC_UNUSED GError **error)
{
    *(GArray **)events = event_list_unpack(block);
    return TRUE;
}

GArray *select_events_by(Scanner *scanner, const SliceList *list, gsize slice, Filter *filter,
                         Cancel *cancel, GError **error)
{
    g_autoptr(Request) request = request_new(slices_file(list, slice)->dictionary, BREADTH_NONE);
    request->index = CONTENT_EVENTS;
    request->filter = filter_ref(filter);
    GArray *events = NULL;
    pass_visit_one(scanner, list, slice, request, &(PassVisitor){.visit = unpack, .data = &events},
                   cancel, error);
    return events;
}

GArray *select_events_of(Scanner *scanner, const SliceList *list, gsize slice, Cancel *cancel,
                         GError **error)
{
    File *file = slices_file(list, slice);
    if (!list->filter)
        return event_list_of_all(list->slices[slice].events);
    g_autoptr(GArray) events = select_events_by(scanner, list, slice, list->filter, cancel, error);
    if (!events)
        return NULL;
    if (events->len == list->slices[slice].events)
        return g_steal_pointer(&events);
    g_set_error(error, HIPO_ERROR, HIPO_ERROR_DAMAGED, "its selected events are not those counted");
    file_record_failed(file, list->slices[slice].record, error);
    return NULL;
}

/* The events of its record that a slice lies between. */
typedef struct {
    guint32 first;
    guint32 end;
} Bounds;

typedef struct {
    const SliceList *list;
    Bounds *bounds; /* for each slice */
    GArray *chosen; /* Slice */
} Selector;

static gboolean find_bounds(Scanner *scanner, const Selector *selector, Cancel *cancel,
                            GError **error)
{
    const SliceList *list = selector->list;
    for (gsize i = 0; i < list->n_slices; i++) {
        const Slice *slice = &list->slices[i];
        selector->bounds[i] = (Bounds){0, slice->first < slice->end ? G_MAXUINT32 : 0};
        if (!slice_is_partial(slice) || slice->first == slice->end)
            continue;
        g_autoptr(GArray) events = select_events_of(scanner, list, i, cancel, error);
        if (!events)
            return FALSE;
        selector->bounds[i] = (Bounds){event_list_at(events, slice->first),
                                       event_list_at(events, slice->end - 1) + 1};
    }
    return TRUE;
}

static gboolean add_slice(gpointer data, gsize index, const Block *block,
                          G_GNUC_UNUSED GError **error)
{
    const Selector *selector = data;
    g_autoptr(GArray) events = event_list_unpack(block);
    Slice slice = selector->list->slices[index];
    slice.first = event_list_rank(events, selector->bounds[index].first);
    slice.end = event_list_rank(events, selector->bounds[index].end);
    slice.events = events->len;
    if (slice.first < slice.end)
        g_array_append_val(selector->chosen, slice);
    return TRUE;
}

gboolean select_check_files(const SliceList *list, const Filter *filter, GError **error)
{
    for (gsize i = 0; i < list->n_slices; i++)
        if ((i == 0 || list->slices[i].member != list->slices[i - 1].member) &&
            !filter_check(filter, slices_file(list, i), error))
            return FALSE;
    return TRUE;
}

/* Takes over slices. */
static SliceList *derive(const SliceList *parent, GArray *slices, Filter *filter, GError **error)
{
    SliceList *list = slices_derive(parent, slices, error);
    if (list) {
        filter_unref(list->filter);
        list->filter = filter_ref(filter);
    }
    return list;
}

SliceList *select_filtered(Scanner *scanner, const SliceList *list, Filter *filter,
                           const Request *hint, Cancel *cancel, GError **error)
{
    g_autoptr(Request) request = request_copy(hint);
    request->index = CONTENT_EVENTS;
    request->filter = filter_ref(filter);
    g_autofree Bounds *bounds = g_new(Bounds, list->n_slices + 1);
    g_autoptr(GArray) chosen = g_array_new(FALSE, FALSE, sizeof(Slice));
    Selector selector = {list, bounds, chosen};
    if (!select_check_files(list, filter, error) ||
        !find_bounds(scanner, &selector, cancel, error) ||
        !pass_run(scanner, list, request, &(PassVisitor){.visit = add_slice, .data = &selector},
                  cancel, error))
        return NULL;
    return derive(list, g_steal_pointer(&chosen), filter, error);
}

gboolean select_check_picks(const SliceList *list, const Picks *picks, guint64 events,
                            GError **error)
{
    guint64 last = picks->count > 0 ? picks->numbers[picks->count - 1] : 0;
    if (picks->count == 0 || last < events)
        return TRUE;
    g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                "%s: %s: line %" G_GUINT64_FORMAT ": there is no event %" G_GUINT64_FORMAT
                " among the %" G_GUINT64_FORMAT " to pick from, which count from 0",
                list->location, picks->name, picks->line_of_last, last, events);
    return FALSE;
}

SliceList *select_picked(const SliceList *list, const Picks *picks, GError **error)
{
    if (!select_check_picks(list, picks, list->summary.events, error))
        return NULL;
    if (!metadata_can_list(list->metadata, picks->count * sizeof(Pick), error)) {
        g_prefix_error(error, "%s: %s: ", list->location, picks->name);
        return NULL;
    }
    GArray *chosen = g_array_new(FALSE, FALSE, sizeof(Slice));
    Pick *ranks = g_new(Pick, picks->count + 1);
    for (gsize i = 0, next = 0; next < picks->count; i++) {
        const Slice *slice = &list->slices[i];
        guint32 count = 0;
        for (; next < picks->count && picks->numbers[next] < list->first_events[i + 1]; count++) {
            guint32 rank = slice->first + (guint32)(picks->numbers[next] - list->first_events[i]);
            ranks[next++] = (Pick){slice->member, slice->record, rank};
        }
        if (count > 0)
            g_array_append_vals(chosen, &(Slice){slice->member, slice->record, 0, count, count}, 1);
    }
    g_autoptr(Filter) filter =
        filter_by_picks(list->filter, ranks, picks->count, list->members->len, list->metadata);
    return derive(list, chosen, filter, error);
}
