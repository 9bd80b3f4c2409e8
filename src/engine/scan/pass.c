/* Driving a pass, and showing its progress. */
#include "engine/scan/pass.h"

#include "engine/core/error.h"
#include "engine/scan/readahead.h"
#include "hipo/error.h"

typedef struct {
    Scanner *scanner;
    const SliceList *list;
    const Request *request;
    gsize restored; /* the slices before this are in files whose stored index was looked for */
    RunningPass running;
    gboolean is_shown;
    guint64 records_read; /* by anybody, when it began */
} Pass;

static Block *recall(const Scanner *scanner, const SliceList *list, gsize slice,
                     const Request *request)
{
    return request_find_index(request, scanner->cache, slices_file(list, slice),
                              slices_filter(list, request), &list->slices[slice]);
}

static gboolean is_in_memory(const Pass *pass, gsize slice)
{
    Block *block = recall(pass->scanner, pass->list, slice, pass->request);
    if (block)
        cache_release(pass->scanner->cache, block);
    return block != NULL;
}

/* Looks for the next file in the disk cache, unless the memory has all of it. */
static void restore_next_file(Pass *pass)
{
    const SliceList *list = pass->list;
    File *file = slices_file(list, pass->restored);
    guint32 member = list->slices[pass->restored].member;
    gboolean missing = FALSE;
    for (; pass->restored < list->n_slices && list->slices[pass->restored].member == member;
         pass->restored++)
        missing = missing || !is_in_memory(pass, pass->restored);
    if (missing)
        restore_index(pass->scanner->restorer, file, slices_filter(list, pass->request), member);
}

/* Readahead must not reach a file before its row index has been looked for. */
static void restore_ahead(Pass *pass, gsize slice)
{
    const SliceList *list = pass->list;
    guint reach = readahead_reach(pass->scanner);
    while (pass->restored < list->n_slices &&
           list->slices[pass->restored].member <= list->slices[slice].member + reach)
        restore_next_file(pass);
}

/* Of several passes over one list only one is shown, and one that goes on is not counted again. */
static void show(Pass *pass)
{
    Scanner *scanner = pass->scanner;
    pass->is_shown = counters_add_pass(scanner->counters, &pass->running);
    if (!pass->is_shown ||
        g_atomic_int_compare_and_exchange(&((SliceList *)pass->list)->pass_was_cut, TRUE, FALSE))
        return;
    COUNTERS_ADD(scanner->counters, passes, 1);
    if (scanner->pass_begun)
        scanner->pass_begun(scanner->pass_begun_data, pass->list, pass->request);
}

/* Under a filter, a job may find all that it needs in blocks that are kept. That is no pass. */
static void show_if_reading(Pass *pass, Readahead *readahead)
{
    if (!pass->is_shown && readahead_has_read(readahead) &&
        (!slices_filter(pass->list, pass->request) ||
         counters_copy(pass->scanner->counters).records_read != pass->records_read))
        show(pass);
}

static gboolean hand_over(Cache *cache, gsize slice, Block *block, const PassVisitor *visitor,
                          GError **error)
{
    gboolean ok = visitor->reach || visitor->visit(visitor->data, slice, block, error);
    cache_release(cache, block);
    return visitor->reach ? visitor->reach(visitor->data, slice, error) : ok;
}

static gboolean step(Pass *pass, Readahead *readahead, gsize slice, const PassVisitor *visitor,
                     Cancel *cancel, GError **error)
{
    restore_ahead(pass, slice);
    readahead_advance(readahead, slice, slice + 1);
    show_if_reading(pass, readahead);

    g_autoptr(GError) failure = NULL;
    Block *block = readahead_get(readahead, slice, &(BankPart){0}, cancel, &failure);
    if (block && !hand_over(pass->scanner->cache, slice, block, visitor, error))
        return FALSE;
    if (slices_filter(pass->list, pass->request))
        show_if_reading(pass, readahead);
    if (block)
        return TRUE;
    if (pass->is_shown && g_error_matches(failure, ENGINE_ERROR, ENGINE_ERROR_CANCELLED))
        g_atomic_int_set(&((SliceList *)pass->list)->pass_was_cut, TRUE);
    if (!visitor->skip || !hipo_error_is_damage(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    visitor->skip(visitor->data, slice, failure);
    return TRUE;
}

gboolean pass_run(Scanner *scanner, const SliceList *list, const Request *request,
                  const PassVisitor *visitor, Cancel *cancel, GError **error)
{
    Pass pass = {scanner, list, request,
                 .running = {{.path = (char *)list->path, .records = list->n_slices}, list},
                 .records_read = counters_copy(scanner->counters).records_read};
    g_autoptr(Readahead) readahead = readahead_new(scanner, list, request);
    gboolean ok = TRUE;
    for (gsize i = 0; ok && i < list->n_slices; i++) {
        ok = step(&pass, readahead, i, visitor, cancel, error);
        __atomic_store_n(&pass.running.progress.records_done, i + 1, __ATOMIC_RELAXED);
        if (pass.is_shown)
            COUNTERS_ADD(scanner->counters, bytes_passed, slices_record(list, i)->length);
    }
    if (pass.is_shown)
        counters_remove_pass(scanner->counters, &pass.running);
    return ok;
}

gboolean pass_recall(const Scanner *scanner, const SliceList *list, const Request *request,
                     const PassVisitor *visitor)
{
    for (gsize i = 0; i < list->n_slices; i++) {
        Block *block = recall(scanner, list, i, request);
        if (!block || !hand_over(scanner->cache, i, block, visitor, NULL))
            return FALSE;
    }
    return TRUE;
}

gboolean pass_visit_one(Scanner *scanner, const SliceList *list, gsize slice,
                        const Request *request, const PassVisitor *visitor, Cancel *cancel,
                        GError **error)
{
    Block *block = recall(scanner, list, slice, request);
    if (!block) {
        restore_next_file(&(Pass){scanner, list, request, .restored = slice});
        g_autoptr(Readahead) readahead = readahead_new(scanner, list, request);
        block = readahead_get(readahead, slice, &(BankPart){0}, cancel, error);
    }
    return block && hand_over(scanner->cache, slice, block, visitor, error);
}

/* Moves as a reader would, and waits for nothing. */
static void run_ahead(Readahead *readahead, gsize end)
{
    for (gsize i = 0; i < end; i++)
        readahead_advance(readahead, i, i + 1);
    readahead_leave(readahead);
}

gboolean pass_launch(Scanner *scanner, const SliceList *list, const Request *request, gsize end)
{
    Pass pass = {scanner, list, request};
    restore_next_file(&pass);
    gsize counted = 0;
    while (counted < list->n_slices && is_in_memory(&pass, counted))
        counted++;
    if (counted == list->n_slices)
        return FALSE;
    g_autoptr(Request) ahead = request_copy(request);
    ahead->is_ahead = TRUE;
    run_ahead(readahead_new(scanner, list, ahead), end);
    return TRUE;
}

void pass_launch_columns(Scanner *scanner, const SliceList *list, const Request *hint)
{
    g_autoptr(Request) ahead = request_copy(hint);
    ahead->is_ahead = TRUE;
    column_set_merge(ahead->declared, hint->columns);
    column_set_free(ahead->columns);
    ahead->columns = column_set_new();
    Readahead *readahead = readahead_new(scanner, list, ahead);
    readahead_add_all(readahead, ahead->declared);
    run_ahead(readahead, list->n_slices);
}
