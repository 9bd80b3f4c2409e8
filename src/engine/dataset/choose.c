/* A dataset's slices, which are made from those of an ancestor when they are first needed.
 *
 * Conditions, tags and the records of a part can be applied in any order. So those in a row are
 * applied together, the conditions last and in one pass, and a part costs only its own records. */
#include "engine/dataset/dataset_private.h"

#include <unistd.h>

#include "engine/scan/pass.h"
#include "engine/scan/salvage.h"
#include "engine/scan/select.h"

static const SliceList *known_slices(Dataset *dataset)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dataset->lock);
    return dataset->list;
}

/* Whether the step from its parent, or from its files, has to read records. */
static gboolean takes_a_pass(const Dataset *dataset)
{
    return dataset->parent ? dataset->choice.condition != NULL : dataset->tools->salvage;
}

gboolean dataset_is_ready(Dataset *dataset)
{
    for (; dataset && !known_slices(dataset); dataset = dataset->parent)
        if (takes_a_pass(dataset))
            return FALSE;
    return TRUE;
}

SliceList *dataset_list_records(Dataset *dataset, GError **error)
{
    SliceList like = {dataset->tools->metadata, dataset, dataset->path, dataset->location,
                      dataset->members};
    like.summary.is_chain = dataset->omissions != NULL;
    like.summary.omissions = dataset->omissions;
    return slices_of_members(like, error);
}

/* The same list, which the dataset keeps. */
static const SliceList *all_records(Dataset *dataset, GError **error)
{
    static const char key;
    SliceList *all = dataset_recall(dataset, &key);
    if (all || !(all = dataset_list_records(dataset, error)))
        return all;
    return dataset_remember(dataset, &key, all, 0, (GDestroyNotify)slices_free);
}

const SliceList *dataset_slices_before_pass(Dataset *dataset, GError **error)
{
    Dataset *before = dataset;
    for (; dataset->parent; dataset = dataset->parent)
        if (takes_a_pass(dataset))
            before = dataset->parent;
    return takes_a_pass(dataset) ? all_records(dataset, error)
                                 : dataset_slices(before, NULL, NULL, error);
}

/* Whether it takes or leaves an event whatever the events before it are. */
static gboolean commutes(const Dataset *dataset)
{
    const Choice *choice = &dataset->choice;
    return dataset->parent &&
           (choice->condition || choice->kind == CHOICE_TAG ||
            (choice->kind == CHOICE_RANGE && choice->first == 0 && choice->end == G_MAXUINT64));
}

static Dataset *skip_commuting(Dataset *dataset)
{
    while (commutes(dataset) && !known_slices(dataset))
        dataset = dataset->parent;
    return dataset;
}

/* The ancestor whose slices this dataset's are made from. */
static Dataset *base_of(const Dataset *dataset)
{
    gboolean skips = dataset->choice.condition || dataset == dataset->part;
    return skips ? skip_commuting(dataset->parent) : dataset->parent;
}

/* A part salvages its own records, and does not wait for the others. */
static gboolean awaits_salvage(Dataset *base)
{
    return !base->parent && takes_a_pass(base) && !known_slices(base);
}

/* The conditions on the way from base to dataset, added to a filter. The result is a reference. */
static Filter *add_conditions(Filter *filter, const Dataset *dataset, const Dataset *base)
{
    g_autoptr(GPtrArray) conditions = g_ptr_array_new();
    for (; dataset != base; dataset = dataset->parent)
        if (dataset->choice.condition)
            g_ptr_array_add(conditions, dataset->choice.condition);
    filter = filter_ref(filter);
    for (guint i = conditions->len; i-- > 0;) {
        g_autoptr(Filter) wider = filter;
        filter = filter_by_condition(wider, conditions->pdata[i]);
    }
    return filter;
}

/* What a span, which may be NULL, and the tags on the way from base to dataset leave of a list.
 * That is the list itself, or one in *made. */
static const SliceList *choose_records(const SliceList *list, const Span *span, Dataset *dataset,
                                       const Dataset *base, SliceList **made, GError **error)
{
    if (span)
        list = *made = slices_choose(list, &(Choice){CHOICE_SPAN, .span = *span}, error);
    for (const Dataset *step = dataset; list && step != base; step = step->parent) {
        if (step->choice.kind != CHOICE_TAG)
            continue;
        g_autoptr(SliceList) wider = *made;
        list = *made = slices_choose(list, &step->choice, error);
    }
    if (*made)
        (*made)->owner = dataset;
    return list;
}

static SliceList *apply_in_a_row(Dataset *dataset, const Request *hint, Cancel *cancel,
                                 GError **error)
{
    Scanner *scanner = dataset->tools->scanner;
    Dataset *base = base_of(dataset);
    gboolean salvages = awaits_salvage(base);
    const Span *span = dataset == dataset->part ? &dataset->choice.span : NULL;
    const SliceList *list = salvages ? all_records(base, error) : known_slices(base);
    g_autoptr(SliceList) made = NULL;
    if (list)
        list = choose_records(list, span, dataset, base, &made, error);
    if (list && salvages) {
        g_autoptr(SliceList) unverified = made;
        list = made = salvage_slices(scanner, unverified, hint, cancel, error);
    }
    if (!list)
        return NULL;
    g_autoptr(Filter) filter = add_conditions(list->filter, dataset, base);
    return filter == list->filter ? g_steal_pointer(&made)
                                  : select_filtered(scanner, list, filter, hint, cancel, error);
}

static SliceList *make_slices(Dataset *dataset, const Request *hint, Cancel *cancel, GError **error)
{
    if (dataset->choice.condition || dataset == dataset->part)
        return apply_in_a_row(dataset, hint, cancel, error);
    if (dataset->choice.picks)
        return select_picked(known_slices(dataset->parent), dataset->choice.picks, error);
    if (dataset->parent)
        return slices_choose(known_slices(dataset->parent), &dataset->choice, error);

    g_autoptr(SliceList) all = dataset_list_records(dataset, error);
    if (!all || !dataset->tools->salvage)
        return g_steal_pointer(&all);
    return salvage_slices(dataset->tools->scanner, all, hint, cancel, error);
}

/* Of several threads that have made a list, the first wins. */
static void install(Dataset *dataset, SliceList *list)
{
    gboolean has_salvaged =
        !dataset->parent || (dataset == dataset->part && awaits_salvage(base_of(dataset)));
    list->owner = dataset;
    g_mutex_lock(&dataset->lock);
    gboolean is_first = dataset->list == NULL;
    if (is_first)
        dataset->list = list;
    if (is_first && has_salvaged)
        salvage_log(dataset->tools->source, list, dataset->parent ? &dataset->choice.span : NULL);
    g_mutex_unlock(&dataset->lock);
    if (!is_first)
        slices_free(list);
}

/* The dataset itself, or the ancestor whose slices must be made first. */
static Dataset *next_to_make(Dataset *dataset)
{
    while (dataset->parent) {
        Dataset *base = base_of(dataset);
        if (known_slices(base) || (dataset == dataset->part && awaits_salvage(base)))
            break;
        dataset = base;
    }
    return dataset;
}

const SliceList *dataset_slices(Dataset *dataset, const Request *hint, Cancel *cancel,
                                GError **error)
{
    g_autoptr(Request) usual = NULL;
    while (!known_slices(dataset)) {
        Dataset *next = next_to_make(dataset);
        if (!hint && !dataset_is_ready(next))
            hint = usual = dataset_request(dataset, getuid());
        SliceList *list = make_slices(next, hint, cancel, error);
        if (!list)
            return NULL;
        install(next, list);
    }
    return known_slices(dataset);
}

/* The ancestor to cut other records from; NULL if a range or picks lie within the part. */
static Dataset *base_of_parts(Dataset *dataset)
{
    for (const Dataset *cut = dataset->cut; dataset != cut; dataset = dataset->parent)
        if (!commutes(dataset) && dataset->parent != cut)
            return NULL;
    return skip_commuting(dataset);
}

void dataset_begin(Dataset *dataset, Span span, const Request *hint)
{
    Scanner *scanner = dataset->tools->scanner;
    Dataset *base = base_of_parts(dataset);
    gboolean salvages = base && awaits_salvage(base);
    const SliceList *from = salvages ? all_records(base, NULL) : base ? known_slices(base) : NULL;
    g_autoptr(SliceList) list = NULL;
    if (!from || !choose_records(from, &span, dataset, base, &list, NULL) || list->n_slices == 0)
        return;

    g_autoptr(Request) request = request_copy(hint);
    request->index = salvages ? CONTENT_VERIFIED : CONTENT_COUNTS;
    g_autoptr(Filter) filter = add_conditions(list->filter, dataset, base);
    if (!salvages && filter != list->filter) {
        request->index = CONTENT_EVENTS;
        request->filter = filter_ref(filter);
    }
    if (!filter_check(filter, slices_file(list, 0), NULL) ||
        pass_launch(scanner, list, request, list->n_slices) || salvages)
        return;

    /* The row index has these records, so it is the columns alone that may be missing. */
    g_autoptr(SliceList) selected =
        request->filter ? select_filtered(scanner, list, filter, hint, scanner->stopping, NULL)
                        : g_steal_pointer(&list);
    if (selected)
        pass_launch_columns(scanner, selected, hint);
}
