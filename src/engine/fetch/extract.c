/* Counts and columns, written straight into the cache. */
#include "engine/fetch/extract.h"

#include <string.h>

#include "engine/fetch/rewriting.h"
#include "engine/fetch/sparse.h"
#include "hipo/error.h"

/* A selection of at most one part in this many is kept with all columns, if the memory allows. */
#define SPARSE_PART 4

static guint32 events_of(const Extraction *extraction)
{
    return file_record(extraction->file, extraction->number)->events;
}

static BlockKey key_of(const Extraction *extraction, guint32 content)
{
    return (BlockKey){extraction->id, extraction->number, content};
}

static Extraction for_task(const Extraction *extraction, const Task *task)
{
    Extraction own = *extraction;
    own.id = task->request->id;
    own.events = task->events;
    return own;
}

static void release(const Extraction *extraction, Block *block)
{
    if (block)
        cache_release(extraction->cache, block);
}

static void add_needs(HipoRecord *record, const GPtrArray *plan, HipoNeeds *needs)
{
    for (guint i = 0; plan && i < plan->len; i++) {
        const PlannedBlock *block = plan->pdata[i];
        hipo_record_need_columns(record, block->bank, block->states + part_of_column(0), needs);
    }
}

void extract_needs(HipoRecord *record, const Task *task, const GPtrArray *plan, HipoNeeds *needs)
{
    if (task->request->index == CONTENT_VERIFIED)
        hipo_record_need_all(record, needs);
    if (task->request->index == CONTENT_COMPOSITES)
        hipo_record_need_composites(record, needs);
    if (task->request->rewrite)
        rewriting_needs(task, record, needs);
    add_needs(record, plan, needs);
    add_needs(record, task->tested, needs);
}

static gboolean fill_columns(const Extraction *extraction, const HipoSchema *bank, Block *block,
                             GError **error)
{
    g_autofree guint8 **columns = g_new(guint8 *, bank->n_columns + 1);
    gsize bytes = 0;
    for (guint c = 0; c < bank->n_columns; c++) {
        columns[c] = block_part(block, part_of_column(c));
        bytes += block->parts[part_of_column(c)].length;
    }
    if (hipo_record_layout(extraction->record) != HIPO_LAYOUT_WHOLE)
        COUNTERS_ADD(extraction->counters, bytes_inflated, bytes);
    return hipo_record_extract(extraction->record, extraction->decoder, extraction->scratch, bank,
                               (guint32 *)block_part(block, PART_OFFSETS), columns, error);
}

/* Sets *result to a pinned block with the planned parts, or to NULL if there is no space. */
static gboolean extract_block(const Extraction *extraction, const PlannedBlock *planned,
                              Block **result, GError **error)
{
    const HipoSchema *bank = planned->bank;
    const GArray *events = extraction->events;
    g_auto(Unfiltered) all = {0};
    if (events && !unfiltered_extract(&all, extraction, bank, planned->states, error))
        return FALSE;
    g_autofree guint32 *lengths =
        events ? request_part_lengths(
                     bank, events->len,
                     event_list_count(events, (guint32 *)all.parts[PART_OFFSETS]).rows)
               : request_part_lengths(bank, events_of(extraction),
                                      hipo_record_rows(extraction->record, bank));

    BlockKey key = key_of(extraction, bank->id);
    BlockShape shape = {parts_in_bank(bank), planned->states, lengths};
    gboolean is_awaited = planned->eviction == EVICT_OR_WAIT;
    Block *block = cache_allocate(extraction->cache, &key, &shape, planned->retention,
                                  planned->eviction, is_awaited ? error : NULL);
    *result = NULL;
    if (!block)
        return !is_awaited;
    if (events) {
        event_list_fill(events, bank, all.parts, block);
    } else if (!fill_columns(extraction, bank, block, error)) {
        cache_release(extraction->cache, block);
        return FALSE;
    }
    cache_publish(extraction->cache, block);
    *result = block;
    return TRUE;
}

/* Takes from the planned block what the memory has. Returns whether anything is left. */
static gboolean subtract(const Extraction *extraction, PlannedBlock *planned)
{
    BlockKey key = key_of(extraction, planned->bank->id);
    return cache_subtract(extraction->cache, &key, planned->states, parts_in_bank(planned->bank));
}

/* The bytes of a block of the row index, or NULL. */
static GByteArray *count(const Extraction *extraction, const BlockKey *key, GError **error)
{
    HipoRecord *record = extraction->record;
    const GArray *events = extraction->events;
    if (events && key->content == CONTENT_EVENTS)
        return event_list_pack(events, events_of(extraction));
    guint32 first = events ? 0 : key->first;
    guint32 end = key->end && !events ? key->end : events_of(extraction);
    gboolean composites = key->content == CONTENT_COMPOSITES;
    guint entry_size = composites ? sizeof(HipoCompositeCount) : sizeof(HipoBankCount);
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, entry_size);
    if (key->content == CONTENT_VERIFIED &&
        !hipo_record_verify(record, extraction->decoder, extraction->scratch, error))
        return NULL;
    if (!composites)
        hipo_record_count(record, first, end, entries);
    else if (!hipo_record_composites(record, extraction->decoder, extraction->scratch, first, end,
                                     entries, error))
        return NULL;
    if (events)
        sparse_recount(extraction, key->first, key->end ? key->end : events->len, composites,
                       entries);

    GByteArray *bytes = g_byte_array_new();
    RecordCounts head = {hipo_record_hidden(record)};
    if (!composites)
        g_byte_array_append(bytes, (guint8 *)&head, sizeof head);
    return g_byte_array_append(bytes, (guint8 *)entries->data, entries->len * entry_size);
}

static Block *index_block(const Extraction *extraction, const BlockKey *key, GError **error)
{
    Block *block = cache_find(extraction->cache, key, 0);
    g_autoptr(GByteArray) bytes = block ? NULL : count(extraction, key, error);
    if (!bytes)
        return block;
    return cache_add_index(extraction->cache, key, bytes->data, bytes->len,
                           key->end == 0 ? PART_TO_SAVE : PART_DROPPABLE, error);
}

gboolean extract_counts(const Extraction *extraction, gboolean *was_counted, GError **error)
{
    BlockKey key = key_of(extraction, CONTENT_COUNTS);
    Block *known = cache_find(extraction->cache, &key, 0);
    *was_counted = known != NULL;
    if (!known) {
        release(extraction, index_block(extraction, &key, NULL));
        return TRUE;
    }
    g_autoptr(GByteArray) bytes = count(extraction, &key, NULL);
    gboolean agrees = bytes->len == known->parts[0].length &&
                      memcmp(bytes->data, block_part(known, 0), bytes->len) == 0;
    release(extraction, known);
    return agrees || HIPO_DAMAGED(error, "its rows are not those counted in the stored index; "
                                         "delete or rebuild that index");
}

typedef struct {
    const Extraction *extraction;
    const Block *counts; /* or NULL */
} Selected;

static guint32 selected_rows(gpointer data, const HipoSchema *bank)
{
    const Selected *selected = data;
    const Extraction *extraction = selected->extraction;
    if (!selected->counts || bank_is_made_up(bank))
        return sparse_count(extraction->record, extraction->events, events_of(extraction), bank)
            .rows;
    const HipoBankCount *found = block_find_count(selected->counts, bank->id);
    return found ? found->rows : 0;
}

/* What the selected rows leave of the record's memory goes to the columns that the conditions
 * read, so that another cut on those needs no record. */
static GPtrArray *plan_tested(const FileRequest *filtered, const RecordFacts *facts,
                              const GPtrArray *plan)
{
    g_autoptr(ColumnSet) none = column_set_new();
    FileRequest request = *filtered;
    request.columns = none;
    request.declared = request.tested;
    request.breadth = MIN(request.breadth, BREADTH_DECLARED);
    Allowance *allowance = &request.allowance;
    double length = (double)MAX(facts->length, allowance->least_length);
    for (guint i = 0; i < plan->len; i++)
        allowance->memory -= (double)((PlannedBlock *)plan->pdata[i])->size / length;
    allowance->memory = MAX(allowance->memory, 0);
    allowance->disk = 0;
    allowance->glance = 0;
    return plan_record(&request, facts);
}

static gboolean is_sparse(const Allowance *allowance, const RecordFacts *facts, guint selected)
{
    double bytes = (double)facts->data_length * selected / MAX(facts->events, 1);
    return bytes * SPARSE_PART <= (double)MAX(facts->data_length, allowance->least_length) &&
           bytes <= allowance->memory * (double)MAX(facts->length, allowance->least_length);
}

GPtrArray *extract_plan(const Extraction *extraction, Task *task, const RecordFacts *facts)
{
    if (!task->events)
        return plan_record(task->request, facts);
    Extraction own = for_task(extraction, task);
    BlockKey key = key_of(&own, CONTENT_COUNTS);
    Block *counts = cache_find(own.cache, &key, 0);
    RecordFacts fewer = *facts;
    fewer.events = task->events->len;
    fewer.is_sparse = is_sparse(&task->request->allowance, facts, fewer.events);
    fewer.rows = selected_rows;
    fewer.record = &(Selected){&own, counts};
    GPtrArray *plan = fewer.events > 0 ? plan_record(task->request, &fewer) : g_ptr_array_new();
    release(&own, counts);
    if (task->request->index == CONTENT_EVENTS)
        task->tested = plan_tested(task->request, facts, plan);
    return plan;
}

gboolean extract_select(const Extraction *extraction, Task *task, GError **error)
{
    if (!task->request->filter)
        return TRUE;
    if (!sparse_select(extraction, task, error))
        return FALSE;
    Extraction own = for_task(extraction, task);
    BlockKey key = key_of(&own, CONTENT_COUNTS);
    if (task->events->len > 0)
        release(&own, index_block(&own, &key, NULL));
    return TRUE;
}

static PlannedBlock *take_planned(GPtrArray *plan, BankPart part)
{
    guint i = 0;
    for (const PlannedBlock *block;
         (block = plan->pdata[i])->bank != part.bank || !block->states[part.part];)
        i++;
    return g_ptr_array_steal_index(plan, i);
}

Block *extract_answer(const Extraction *extraction, const Task *task, GPtrArray *plan,
                      GError **error)
{
    Extraction own = for_task(extraction, task);
    if (task->request->rewrite)
        return rewriting_answer(&own, task, error);
    if (!task->part.bank) {
        BlockKey key = index_key(&own.id, &task->slice, task->request->index,
                                 task->request->counts_whole_records);
        return index_block(&own, &key, error);
    }
    Block *block = file_request_find(task->request, own.cache, &task->slice, task->part);
    if (block)
        return block;

    /* The job of another path to the file may have made the part meanwhile. It is made anyway. */
    g_autofree PlannedBlock *planned = take_planned(plan, task->part);
    guint8 state = planned->states[task->part.part];
    subtract(&own, planned);
    planned->states[task->part.part] = state;
    planned->states[PART_OFFSETS] = MAX(planned->states[PART_OFFSETS], state);
    planned->eviction = EVICT_OR_WAIT;
    extract_block(&own, planned, &block, error);
    return block;
}

static gboolean keep_index(const Extraction *extraction, const Slice *slice, guint32 content,
                           GError **error)
{
    BlockKey key = index_key(&extraction->id, slice, content, FALSE);
    Block *block = index_block(extraction, &key, error);
    release(extraction, block);
    return block != NULL;
}

static gboolean keep_planned(const Extraction *extraction, const GPtrArray *plan, GError **error)
{
    for (guint i = 0; plan && i < plan->len; i++) {
        Block *block = NULL;
        if (subtract(extraction, plan->pdata[i]) &&
            !extract_block(extraction, plan->pdata[i], &block, error))
            return FALSE;
        release(extraction, block);
    }
    return TRUE;
}

gboolean extract_rest(const Extraction *extraction, const Task *task, const GPtrArray *plan,
                      GError **error)
{
    Extraction own = for_task(extraction, task);
    if (task->request->rewrite)
        return task->is_awaited || rewriting_keep(&own, task, error);
    guint32 index = task->request->index;
    return keep_planned(&own, plan, error) && keep_planned(extraction, task->tested, error) &&
           keep_index(&own, &task->slice, index ? index : CONTENT_COUNTS, error);
}
