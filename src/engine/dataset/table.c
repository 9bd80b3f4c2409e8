/* Counting a bank's rows from the counts of its records. */
#include "engine/dataset/table.h"

#include <string.h>

#include "engine/core/error.h"
#include "engine/dataset/dataset_private.h"
#include "engine/scan/pass.h"
#include "engine/scan/readahead.h"

typedef struct {
    Dataset *dataset;
    const SliceList *list;
    gboolean may_read; /* or else it uses only what is in memory */
    HipoHidden hidden; /* in the current file so far */

    const HipoSchema *bank; /* for a table */
    guint64 *slice_rows;
    BankTotal *totals;  /* for totals */
    gboolean *has_rows; /* for a sample */
} Counter;

static guint32 index_of(const HipoSchema *bank)
{
    return bank->id & HIPO_ID_COMPOSITE ? CONTENT_COMPOSITES : CONTENT_COUNTS;
}

/* A file whose dictionary lacks the bank has no rows of it, unless that schema was lost. */
static gboolean check_absent(const File *file, const Block *block, const HipoSchema *bank,
                             GError **error)
{
    const RecordCounts *counts = block_counts(block, NULL);
    if (hipo_dictionary_faults(file->dictionary->banks)->len == 0 || counts->hidden.unlisted == 0)
        return TRUE;
    g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                "%s: a schema could not be parsed, so it is not known whether the nodes without "
                "one are rows of %s",
                file->name, bank->name);
    return FALSE;
}

static gboolean count_bank(const Counter *counter, gsize slice, const Block *block,
                           const HipoSchema *bank, HipoBankCount *count, GError **error)
{
    const File *file = slices_file(counter->list, slice);
    const HipoSchema *own =
        dictionary_translate(counter->dataset->dictionary, bank, file->dictionary);
    const HipoBankCount *found = own ? block_find_count(block, own->id) : NULL;
    *count = found ? *found : (HipoBankCount){0};
    if (!own)
        return check_absent(file, block, bank, error);
    if (!found || !own->ambiguous)
        return TRUE;
    if (own->id & HIPO_ID_COMPOSITE)
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                    "%s: the composite %s has no single valid format that fits its rows",
                    file->name, own->name);
    else
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                    "%s: %s shares group %u and item %u with another schema, so it is not known "
                    "which of them the rows belong to",
                    file->name, own->name, HIPO_ID_GROUP(own->id), HIPO_ID_ITEM(own->id));
    return FALSE;
}

/* At the last slice of a file, logs what no bank shows, once for each file. */
static void note_hidden(Counter *counter, gsize slice, const Block *block)
{
    const SliceList *list = counter->list;
    File *file = slices_file(list, slice);
    if (block->key.content == CONTENT_COMPOSITES)
        return;
    const HipoHidden *more = &block_counts(block, NULL)->hidden;
    counter->hidden.repeats += more->repeats;
    counter->hidden.unlisted += more->unlisted;
    if (slice + 1 < list->n_slices && slices_file(list, slice + 1) == file)
        return;

    HipoHidden hidden = counter->hidden;
    counter->hidden = (HipoHidden){0};
    if (hidden.repeats + hidden.unlisted > 0 &&
        g_atomic_int_compare_and_exchange(&file->hidden_logged, FALSE, TRUE))
        g_message("%s: not shown of the records read: repeats of a bank within an event "
                  "(%" G_GUINT64_FORMAT "), nodes missing from the dictionary (%" G_GUINT64_FORMAT
                  ")",
                  file->name, hidden.repeats, hidden.unlisted);
}

static gboolean note_rows(gpointer data, gsize slice, const Block *block, GError **error)
{
    Counter *counter = data;
    if (!content_is_index(block->key.content)) {
        guint32 events = block->parts[PART_OFFSETS].length / sizeof(guint32) - 1;
        counter->slice_rows[slice + 1] = block_offsets(block)[events];
        return TRUE;
    }
    HipoBankCount count;
    note_hidden(counter, slice, block);
    if (!count_bank(counter, slice, block, counter->bank, &count, error))
        return FALSE;
    counter->slice_rows[slice + 1] = count.rows;
    return TRUE;
}

static const HipoSchema *own_bank(const Counter *counter, gsize slice)
{
    return dictionary_translate(counter->dataset->dictionary, counter->bank,
                                slices_file(counter->list, slice)->dictionary);
}

static gboolean is_edge(const SliceList *list, gsize slice)
{
    return slice_is_partial(&list->slices[slice]);
}

/* The rows at the edges of a range follow from the bank's offsets, which a pass is likely to have
 * kept. Composites and ambiguous banks have none, and take counts of their own. */
static gboolean has_offsets_at_edges(const Counter *counter)
{
    for (gsize i = 0; i < counter->list->n_slices; i++)
        if (is_edge(counter->list, i) && own_bank(counter, i) && own_bank(counter, i)->ambiguous)
            return FALSE;
    return !bank_is_made_up(counter->bank);
}

static Block *offsets_of(const Counter *counter, gsize slice, const Request *request,
                         Cancel *cancel, GError **error)
{
    Scanner *scanner = counter->dataset->tools->scanner;
    if (!counter->may_read) {
        const Slice *edge = &counter->list->slices[slice];
        BlockKey key = {
            filter_id(counter->list->filter, slices_file(counter->list, slice), edge->member),
            edge->record, own_bank(counter, slice)->id};
        return cache_find(scanner->cache, &key, PART_OFFSETS);
    }
    g_autoptr(Request) for_offsets = request_new(request->dictionary, request->breadth);
    column_set_add(for_offsets->columns, counter->bank, PART_OFFSETS);
    column_set_merge(for_offsets->declared, request->columns);
    column_set_merge(for_offsets->declared, request->declared);
    g_autoptr(Readahead) readahead = readahead_new(scanner, counter->list, for_offsets);
    return readahead_get(readahead, slice, &(BankPart){counter->bank, PART_OFFSETS}, cancel, error);
}

/* From the rows of whole records to those of their slices. */
static gboolean narrow_edges(Counter *counter, const Request *request, Cancel *cancel,
                             GError **error)
{
    for (gsize i = 0; i < counter->list->n_slices; i++) {
        if (counter->slice_rows[i + 1] == 0 || !is_edge(counter->list, i))
            continue;
        Block *block = offsets_of(counter, i, request, cancel, error);
        if (!block)
            return FALSE;
        const Slice *slice = &counter->list->slices[i];
        counter->slice_rows[i + 1] =
            block_offsets(block)[slice->end] - block_offsets(block)[slice->first];
        cache_release(dataset_cache(counter->dataset), block);
    }
    return TRUE;
}

static gboolean visit_all(Counter *counter, const Request *request, PassVisitor visitor,
                          Cancel *cancel, GError **error)
{
    Scanner *scanner = counter->dataset->tools->scanner;
    return counter->may_read ? pass_run(scanner, counter->list, request, &visitor, cancel, error)
                             : pass_recall(scanner, counter->list, request, &visitor);
}

static gboolean count_rows(Counter *counter, Request *request, Cancel *cancel, GError **error)
{
    request->index = index_of(counter->bank);
    request->counts_whole_records = has_offsets_at_edges(counter);
    if (request->counts_whole_records && counter->list->filter)
        request->counted = counter->bank;
    if (!visit_all(counter, request, (PassVisitor){.visit = note_rows, .data = counter}, cancel,
                   error) ||
        (request->counts_whole_records && !narrow_edges(counter, request, cancel, error)))
        return FALSE;
    for (gsize i = 0; i < counter->list->n_slices; i++)
        counter->slice_rows[i + 1] += counter->slice_rows[i];
    return TRUE;
}

static gsize table_size(gsize n_slices)
{
    return sizeof(Table) + (n_slices + 1) * sizeof(guint64);
}

/* A table is one allocation. */
static Table *table_new(const Counter *counter, gsize first, gsize end, const guint64 *slice_rows)
{
    const guint64 *events = counter->list->first_events;
    gsize size = table_size(end - first);
    Table *table = g_malloc(size);
    *table = (Table){.dataset = counter->dataset,
                     .bank = counter->bank,
                     .events = events[end] - events[first],
                     .rows = slice_rows[end - first],
                     .first_slice = first,
                     .n_slices = end - first,
                     .slice_rows = memcpy(table + 1, slice_rows, size - sizeof *table)};
    return table;
}

static const Table *install(const Counter *counter, const guint64 *slice_rows)
{
    gsize n_slices = counter->list->n_slices;
    return dataset_remember(counter->dataset, counter->bank,
                            table_new(counter, 0, n_slices, slice_rows), table_size(n_slices),
                            g_free);
}

/* Without a hint, it uses only what is in memory. */
static const Table *count(Dataset *dataset, const HipoSchema *bank, const Request *hint,
                          Cancel *cancel, GError **error)
{
    /* A composite is cut only from records that are known to have its format. */
    g_autoptr(Request) request = hint && !(bank->id & HIPO_ID_COMPOSITE)
                                     ? request_copy(hint)
                                     : request_new(dataset->dictionary, BREADTH_NONE);
    if (!bank_is_made_up(bank))
        column_set_add(request->columns, bank, PART_OFFSETS);
    const SliceList *list = dataset_slices(dataset, request, cancel, error);
    if (!list || !dataset_can_afford(dataset, list->n_slices * sizeof(guint64), error))
        return NULL;

    Counter counter = {.dataset = dataset, .list = list, .may_read = hint != NULL, .bank = bank};
    if (bank->id == HIPO_ID_EVENTS)
        return install(&counter, list->first_events);
    g_autofree guint64 *slice_rows = g_new0(guint64, list->n_slices + 1);
    counter.slice_rows = slice_rows;
    return count_rows(&counter, request, cancel, error) ? install(&counter, slice_rows) : NULL;
}

gboolean table_is_counted(Dataset *dataset, const HipoSchema *bank)
{
    return dataset_recall(dataset, bank) ||
           (dataset_is_ready(dataset) && count(dataset, bank, NULL, NULL, NULL));
}

const Table *table_count(Dataset *dataset, const HipoSchema *bank, const Request *hint,
                         Cancel *cancel, GError **error)
{
    if (!dataset_check_sound(dataset, error))
        return NULL;
    const Table *table = dataset_recall(dataset, bank);
    return table ? table : count(dataset, bank, hint, cancel, error);
}

static gboolean check_counts(gpointer data, gsize slice, const Block *block, GError **error)
{
    const Counter *counter = data;
    return count_bank(counter, slice, block, counter->bank, &(HipoBankCount){0}, error);
}

static gboolean visit_counts(Counter *counter, gsize slice,
                             gboolean (*visit)(gpointer, gsize, const Block *, GError **),
                             Cancel *cancel, GError **error)
{
    g_autoptr(Request) request = request_new(counter->dataset->dictionary, BREADTH_NONE);
    request->index = CONTENT_COUNTS;
    return pass_visit_one(counter->dataset->tools->scanner, counter->list, slice, request,
                          &(PassVisitor){.visit = visit, .data = counter}, cancel, error);
}

/* Where a file lacks the bank or leaves it in doubt, there are no rows, or there is an error. */
static gboolean check_no_rows(Counter *counter, gsize slice, Cancel *cancel, GError **error)
{
    const Dictionary *dictionary = slices_file(counter->list, slice)->dictionary;
    if (!own_bank(counter, slice) && hipo_dictionary_faults(dictionary->banks)->len == 0)
        return TRUE;
    return visit_counts(counter, slice, check_counts, cancel, error);
}

static gboolean count_slice(Counter *counter, Readahead *readahead, gsize slice, guint64 *rows,
                            Cancel *cancel, GError **error)
{
    const SliceList *list = counter->list;
    const Slice *events = &list->slices[slice];
    const HipoSchema *own = own_bank(counter, slice);
    if (!own || own->ambiguous)
        return check_no_rows(counter, slice, cancel, error);

    Cache *cache = dataset_cache(counter->dataset);
    Block *block =
        request_find_counts_without(cache, slices_file(list, slice), list->filter, events, own);
    if (!block) {
        block = readahead_get(readahead, slice, &(BankPart){counter->bank, PART_OFFSETS}, cancel,
                              error);
        if (!block)
            return FALSE;
        *rows = block_offsets(block)[events->end] - block_offsets(block)[events->first];
    }
    cache_release(cache, block);
    readahead_note_rows(readahead, counter->bank, *rows);
    return TRUE;
}

Table *table_count_slices(Dataset *dataset, const HipoSchema *bank, Readahead *readahead,
                          gsize first, gsize end, Cancel *cancel, GError **error)
{
    const SliceList *list = dataset_slices(dataset, NULL, NULL, NULL);
    Counter counter = {.dataset = dataset, .list = list, .bank = bank};
    g_autofree guint64 *slice_rows = g_new0(guint64, end - first + 1);
    for (gsize i = first; i < end; i++) {
        guint64 rows = 0;
        if (bank->id == HIPO_ID_EVENTS) {
            rows = list->slices[i].end - list->slices[i].first;
        } else {
            readahead_advance(readahead, i, end);
            if (!count_slice(&counter, readahead, i, &rows, cancel, error))
                return NULL;
        }
        slice_rows[i - first + 1] = slice_rows[i - first] + rows;
    }
    return table_new(&counter, first, end, slice_rows);
}

static gboolean add_totals(gpointer data, gsize slice, const Block *block, GError **error)
{
    Counter *counter = data;
    const HipoDictionary *banks = dataset_dictionary(counter->dataset);
    note_hidden(counter, slice, block);
    for (guint i = 0; i < hipo_dictionary_count(banks); i++) {
        const HipoSchema *bank = hipo_dictionary_at(banks, i);
        HipoBankCount count;
        if (!count_bank(counter, slice, block, bank, &count, error))
            return FALSE;
        counter->totals[i].rows += count.rows;
        counter->totals[i].events += count.events;
        counter->totals[i].bytes += (guint64)count.rows * bank->row_width;
    }
    return TRUE;
}

BankTotal *table_totals(Dataset *dataset, const Request *hint, Cancel *cancel, GError **error)
{
    const SliceList *list =
        dataset_check_sound(dataset, error) ? dataset_slices(dataset, hint, cancel, error) : NULL;
    if (!list)
        return NULL;
    g_autofree BankTotal *totals =
        g_new0(BankTotal, hipo_dictionary_count(dataset_dictionary(dataset)) + 1);
    Counter counter = {
        .dataset = dataset, .list = list, .may_read = hint != NULL, .totals = totals};
    g_autoptr(Request) request =
        hint ? request_copy(hint) : request_new(dataset->dictionary, BREADTH_NONE);
    request->index = CONTENT_COUNTS;
    PassVisitor visitor = {.visit = add_totals, .data = &counter};
    return visit_all(&counter, request, visitor, cancel, error) ? g_steal_pointer(&totals) : NULL;
}

BankTotal *table_known_totals(Dataset *dataset)
{
    return dataset_is_ready(dataset) ? table_totals(dataset, NULL, NULL, NULL) : NULL;
}

static gboolean note_banks(gpointer data, gsize slice, const Block *block,
                           G_GNUC_UNUSED GError **error)
{
    const Counter *counter = data;
    const HipoDictionary *banks = dataset_dictionary(counter->dataset);
    for (guint i = 0; i < hipo_dictionary_count(banks); i++) {
        HipoBankCount count;
        count_bank(counter, slice, block, hipo_dictionary_at(banks, i), &count, NULL);
        counter->has_rows[i] = count.rows > 0;
    }
    return TRUE;
}

gboolean *table_sample(Dataset *dataset, gsize slice, Cancel *cancel, GError **error)
{
    g_autofree gboolean *has_rows =
        g_new(gboolean, hipo_dictionary_count(dataset_dictionary(dataset)) + 1);
    Counter counter = {dataset, dataset_slices(dataset, NULL, NULL, NULL), .has_rows = has_rows};
    return visit_counts(&counter, slice, note_banks, cancel, error) ? g_steal_pointer(&has_rows)
                                                                    : NULL;
}

guint64 table_stored_bytes(Dataset *dataset, gsize slice)
{
    const SliceList *list = dataset_slices(dataset, NULL, NULL, NULL);
    const HipoRecordInfo *record = slices_record(list, slice);
    return (guint64)record->length * (list->slices[slice].end - list->slices[slice].first) /
           MAX(record->events, 1);
}
