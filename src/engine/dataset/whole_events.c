/* A pass goes over the nearest ancestor whose slices are known, and has jobs copy the events that
 * meet all conditions since. Ranges and picks after a condition count positions as the records
 * come by. */
#include "engine/dataset/whole_events.h"

#include "base/search.h"
#include "engine/dataset/dataset_private.h"
#include "engine/fetch/rewrite.h"
#include "engine/scan/pass.h"
#include "engine/scan/readahead.h"
#include "engine/scan/select.h"
#include "hipo/error.h"

struct WholeEvents {
    Dataset *dataset;
    Rewrite *rewrite;
    GMutex lock;          /* guards the next */
    Readahead *readahead; /* NULL until a record is visited */
};

/* One selection between that ancestor and the dataset. */
typedef struct {
    const Choice *choice;
    Filter *filter;   /* owned: the conditions up to this one, or NULL */
    guint64 position; /* how many events have come to it */
    gsize picked;     /* how many of its picks have been found */
} Step;

typedef struct {
    Scanner *scanner;
    const SliceList *list;
    SliceList *own_list; /* the same, unless a dataset owns that */
    Request *request;
    GArray *steps;
    BatchFunc visit;
    gpointer data;
    Cancel *cancel;
    gboolean keeps_events;
    gboolean is_over; /* a step can take no further event */
} Walk;

WholeEvents *whole_events_new(Dataset *dataset)
{
    const Dataset *only = dataset;
    while (only && !only->is_declared)
        only = only->parent;
    WholeEvents *whole = g_new0(WholeEvents, 1);
    whole->dataset = dataset;
    whole->rewrite = rewrite_new(dataset_root(dataset)->dictionary, only ? only->dictionary : NULL);
    g_mutex_init(&whole->lock);
    return whole;
}

void whole_events_free(WholeEvents *whole)
{
    g_clear_pointer(&whole->readahead, readahead_free);
    rewrite_unref(whole->rewrite);
    g_mutex_clear(&whole->lock);
    g_free(whole);
}

const HipoDictionary *whole_events_dictionary(const WholeEvents *whole)
{
    return whole->rewrite->banks;
}

GPtrArray *whole_events_files(const WholeEvents *whole)
{
    const GArray *members = whole->dataset->members;
    GPtrArray *files = g_ptr_array_new();
    for (guint m = 0; m < members->len; m++)
        if (g_array_index(members, Member, m).file)
            g_ptr_array_add(files, g_array_index(members, Member, m).file);
    return files;
}

const char *whole_events_location(const WholeEvents *whole)
{
    return whole->dataset->location;
}

void whole_events_log(const WholeEvents *whole)
{
    const Rewrite *rewrite = whole->rewrite;
    const char *location = whole->dataset->location;
    for (guint i = 0; i < hipo_dictionary_count(rewrite->banks); i++) {
        const HipoSchema *own = hipo_dictionary_at(rewrite->source->banks, i);
        const HipoSchema *bank = g_hash_table_lookup(rewrite->held, own);
        if (bank && bank->id != own->id)
            g_message("%s: in the new HIPO file, %s has group %u and item %u, since its own are "
                      "taken",
                      location, bank->name, HIPO_ID_GROUP(bank->id), HIPO_ID_ITEM(bank->id));
        if (bank && bank->n_columns == 0 && rewrite->is_narrow)
            g_message("%s: the new HIPO file lacks %s, which has no columns", location, bank->name);
    }
}

static Request *new_request(const WholeEvents *whole)
{
    Request *request = request_new(whole->dataset->dictionary, BREADTH_NONE);
    request->index = CONTENT_EVENTS;
    request->rewrite = rewrite_ref(whole->rewrite);
    return request;
}

/* Checks that a block has this many events, and describes them all. */
static gboolean open_block(const SliceList *list, gsize slice, const Block *block, guint32 count,
                           Batch *batch, GError **error)
{
    const RewrittenEvents *events = (const RewrittenEvents *)block_part(block, 0);
    *batch = (Batch){slices_file(list, slice), list->slices[slice].member,
                     list->slices[slice].record, slices_record(list, slice)->tag};
    if (block->key.content == CONTENT_EVENTS || (!events->is_refused && events->count != count)) {
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_DAMAGED,
                    "its selected events are not those counted");
    } else if (events->is_refused) {
        g_set_error_literal(error, HIPO_ERROR, HIPO_ERROR_LOSSY, (const char *)events->starts);
    } else {
        batch->user_word = events->user_word;
        batch->count = count;
        batch->starts = events->starts;
        batch->bytes = (const guint8 *)&events->starts[count + 1];
        return TRUE;
    }
    file_record_failed(slices_file(list, slice), batch->record, error);
    return FALSE;
}

static gboolean is_before(const void *left, const void *right)
{
    const Slice *a = left;
    const Slice *b = right;
    return a->member < b->member || (a->member == b->member && a->record < b->record);
}

gboolean whole_events_visit_record(WholeEvents *whole, guint32 member, guint32 record,
                                   BatchFunc visit, gpointer data, Cancel *cancel, GError **error)
{
    Scanner *scanner = whole->dataset->tools->scanner;
    const SliceList *list = dataset_slices(whole->dataset, NULL, cancel, error);
    if (!list)
        return FALSE;
    g_mutex_lock(&whole->lock);
    if (!whole->readahead) {
        g_autoptr(Request) request = new_request(whole);
        whole->readahead = readahead_new(scanner, list, request);
    }
    g_mutex_unlock(&whole->lock);

    gsize index = search_count_before(list->slices, list->n_slices - 1, sizeof(Slice), is_before,
                                      &(Slice){member, record});
    const Slice *slice = &list->slices[index];
    readahead_advance(whole->readahead, index, index + 1);
    Block *block = readahead_get(whole->readahead, index, &(BankPart){0}, cancel, error);
    if (!block)
        return FALSE;
    Batch batch;
    gboolean ok = open_block(list, index, block, slice->events, &batch, error);
    if (ok) {
        batch.starts += slice->first;
        batch.count = slice->end - slice->first;
        ok = visit(data, &batch, error);
    }
    cache_release(scanner->cache, block);
    return ok;
}

/* Whether the step takes the next event that comes to it. met has those that meet its condition. */
static gboolean takes(Step *step, const Walk *walk, gsize index, guint32 event, const GArray *met)
{
    const Choice *choice = step->choice;
    const Slice *slice = &walk->list->slices[index];
    guint64 position = step->position++;
    if (choice->condition) {
        guint rank = event_list_rank(met, event);
        return rank < met->len && event_list_at(met, rank) == event;
    }
    if (choice->kind == CHOICE_TAG)
        return slices_record(walk->list, index)->tag == choice->tag;
    if (choice->kind == CHOICE_SPAN)
        return slice->member == choice->span.member && slice->record >= choice->span.first &&
               slice->record < choice->span.end;
    if (choice->kind == CHOICE_RANGE)
        return position >= choice->first && position < choice->end;
    gboolean is_picked =
        step->picked < choice->picks->count && choice->picks->numbers[step->picked] == position;
    step->picked += is_picked;
    return is_picked;
}

static gboolean is_over(const Step *step)
{
    const Choice *choice = step->choice;
    return choice->kind == CHOICE_RANGE   ? step->position >= choice->end
           : choice->kind == CHOICE_PICKS ? step->picked == choice->picks->count
                                          : FALSE;
}

/* The events to be handed over, as ranks among the count that the record's block has. */
typedef struct {
    const Walk *walk;
    const GArray *ranks;
    guint32 count;
} Handover;

static gboolean hand_over(gpointer data, gsize slice, const Block *block, GError **error)
{
    const Handover *handover = data;
    const GArray *ranks = handover->ranks;
    Batch all;
    if (!open_block(handover->walk->list, slice, block, handover->count, &all, error))
        return FALSE;
    for (guint i = 0; i < ranks->len;) {
        Batch batch = all;
        guint32 first = event_list_at(ranks, i);
        batch.starts += first;
        for (batch.count = 0; i < ranks->len && event_list_at(ranks, i) == first + batch.count; i++)
            batch.count++;
        if (!handover->walk->visit(handover->walk->data, &batch, error))
            return FALSE;
    }
    if (!handover->walk->keeps_events)
        cache_give_up(handover->walk->scanner->cache, &block->key.file, block->key.record,
                      block->key.record + 1);
    return TRUE;
}

static gboolean walk_slice(gpointer data, gsize index, GError **error)
{
    Walk *walk = data;
    const Slice *slice = &walk->list->slices[index];
    g_autoptr(GArray) met = select_events_of(walk->scanner, walk->list, index, walk->cancel, error);
    if (!met)
        return FALSE;
    g_autoptr(GArray) events = event_list_new(slice->end - slice->first);
    for (guint32 i = slice->first; i < slice->end; i++)
        g_array_append_vals(events, &g_array_index(met, guint32, i), 1);

    gboolean is_last = FALSE;
    for (guint s = 0; s < walk->steps->len; s++) {
        Step *step = &g_array_index(walk->steps, Step, s);
        if (step->filter) {
            g_array_unref(met);
            met = select_events_by(walk->scanner, walk->list, index, step->filter, walk->cancel,
                                   error);
            if (!met)
                return FALSE;
        }
        guint kept = 0;
        for (guint i = 0; i < events->len; i++)
            if (takes(step, walk, index, event_list_at(events, i), met))
                g_array_index(events, guint32, kept++) = event_list_at(events, i);
        g_array_set_size(events, kept);
        is_last = is_last || is_over(step);
    }

    g_autoptr(GArray) ranks = event_list_within(events, met);
    PassVisitor visitor = {.visit = hand_over, .data = &(Handover){walk, ranks, met->len}};
    if (events->len > 0 && !pass_visit_one(walk->scanner, walk->list, index, walk->request,
                                           &visitor, walk->cancel, error))
        return FALSE;
    walk->is_over = is_last;
    return !is_last;
}

static void step_clear(gpointer step)
{
    filter_unref(((Step *)step)->filter);
}

static gboolean counts_positions(const Choice *choice)
{
    return choice->kind == CHOICE_PICKS ||
           (choice->kind == CHOICE_RANGE && (choice->first > 0 || choice->end < G_MAXUINT64));
}

/* Records that a tag or a part leaves out need not be read, unless their events have positions. */
static gboolean skip_records(Walk *walk, GError **error)
{
    for (guint s = 0; walk->list && s < walk->steps->len; s++) {
        const Choice *choice = g_array_index(walk->steps, Step, s).choice;
        if (counts_positions(choice))
            break;
        if (choice->kind == CHOICE_TAG || choice->kind == CHOICE_SPAN) {
            G_GNUC_UNUSED g_autoptr(SliceList) wider = walk->own_list;
            walk->list = walk->own_list = slices_choose(walk->list, choice, error);
        }
    }
    return walk->list != NULL;
}

/* Finds the list and the steps, and gives the request their conditions. */
static gboolean plan_walk(Walk *walk, Dataset *dataset, GError **error)
{
    if (!dataset_check_sound(dataset, error))
        return FALSE;
    for (; dataset->parent && !dataset_is_ready(dataset); dataset = dataset->parent)
        g_array_prepend_vals(walk->steps, &(Step){&dataset->choice}, 1);
    g_autoptr(Request) no_columns = request_new(dataset->dictionary, BREADTH_NONE);
    walk->list = dataset_slices(dataset, no_columns, walk->cancel, error);
    if (!skip_records(walk, error))
        return FALSE;

    Filter *filter = walk->list->filter;
    for (guint s = 0; s < walk->steps->len; s++) {
        Step *step = &g_array_index(walk->steps, Step, s);
        if (step->choice->condition)
            filter = step->filter = filter_by_condition(filter, step->choice->condition);
    }
    walk->request->filter = filter_ref(filter);
    return select_check_files(walk->list, filter, error);
}

/* Steps before one that ended the walk have not seen all their events. */
static gboolean check_picks(const Walk *walk, GError **error)
{
    for (guint s = walk->steps->len; s-- > 0;) {
        const Step *step = &g_array_index(walk->steps, Step, s);
        if (is_over(step))
            break;
        if (step->choice->kind == CHOICE_PICKS &&
            !select_check_picks(walk->list, step->choice->picks, step->position, error))
            return FALSE;
    }
    return TRUE;
}

gboolean whole_events_visit_all(WholeEvents *whole, gboolean keeps_events, BatchFunc visit,
                                gpointer data, Cancel *cancel, GError **error)
{
    g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(Step));
    g_array_set_clear_func(steps, step_clear);
    g_autoptr(Request) request = new_request(whole);
    Walk walk = {whole->dataset->tools->scanner, .request = request, steps, visit, data, cancel};
    walk.keeps_events = keeps_events;
    PassVisitor visitor = {.reach = walk_slice, .data = &walk};
    gboolean ok =
        plan_walk(&walk, whole->dataset, error) &&
        (pass_run(walk.scanner, walk.list, request, &visitor, cancel, error) || walk.is_over) &&
        check_picks(&walk, error);
    g_clear_pointer(&walk.own_list, slices_free);
    return ok;
}
