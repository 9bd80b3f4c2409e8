/* Each record gets a share of the memory and of the disk cache in proportion to its length, and
 * spends it column by column in a fixed order. So what is kept of one record is, by and large, kept
 * of all. plan_record() has that order, as the five rules of docs/keeping.md. */
#include "engine/fetch/plan.h"

#include "base/search.h"

typedef struct {
    const HipoSchema *bank;
    guint32 rows;
    gsize size;                         /* of all its columns */
    PlannedBlock *blocks[N_RETENTIONS]; /* where its next column goes, or NULL */
    PlannedBlock *planned[];            /* where each part is, or NULL */
} BankPlan;

typedef struct {
    const FileRequest *request;
    const RecordFacts *facts;
    GPtrArray *blocks;
    GPtrArray *banks; /* BankPlan, by the address of its bank */
    guint64 spent;
} Planner;

/* How one rule keeps its columns. */
typedef struct {
    PartState state;
    Retention retention;
    guint64 limit; /* on all that is spent */
} Step;

/* Of _events, records hold the tag alone. */
static gboolean is_stored(const HipoSchema *bank, guint part)
{
    return bank->id != HIPO_ID_EVENTS || part <= part_of_column(HIPO_EVENTS_TAG);
}

static gsize part_size(const BankPlan *plan, guint part)
{
    return part == PART_OFFSETS
               ? 0
               : block_part_size((gsize)plan->rows * plan->bank->columns[part - 1].width);
}

static gboolean is_before(const void *plan, const void *bank)
{
    return (guintptr)(*(BankPlan *const *)plan)->bank < (guintptr)bank;
}

static BankPlan *plan_of(Planner *planner, const HipoSchema *bank)
{
    GPtrArray *plans = planner->banks;
    gsize at = search_count_before(plans->pdata, plans->len, sizeof(gpointer), is_before, bank);
    if (at < plans->len && ((BankPlan *)plans->pdata[at])->bank == bank)
        return plans->pdata[at];
    BankPlan *plan = g_malloc0(sizeof *plan + parts_in_bank(bank) * sizeof(PlannedBlock *));
    plan->bank = bank;
    plan->rows = planner->facts->rows(planner->facts->record, bank);
    plan->size = block_base_size(bank, planner->facts->events);
    for (guint part = 0; part < parts_in_bank(bank) && is_stored(bank, part); part++)
        plan->size += part_size(plan, part);
    g_ptr_array_insert(plans, (gint)at, plan);
    return plan;
}

static PlannedBlock *add_block(Planner *planner, const HipoSchema *bank, Retention retention)
{
    PlannedBlock *block = g_malloc0(sizeof *block + parts_in_bank(bank));
    block->bank = bank;
    block->retention = retention;
    block->eviction = EVICT_UNPINNED;
    g_ptr_array_add(planner->blocks, block);
    return block;
}

static void raise_part(PlannedBlock *block, guint part, PartState state)
{
    block->states[PART_OFFSETS] = MAX(block->states[PART_OFFSETS], state);
    block->states[part] = MAX(block->states[part], state);
}

/* Returns the block that takes the part, or NULL if it is planned already or does not fit. */
static PlannedBlock *add_part(Planner *planner, BankPlan *plan, guint part, const Step *step)
{
    if (plan->planned[part] && plan->planned[part]->retention == step->retention)
        raise_part(plan->planned[part], part, step->state);

    PlannedBlock *block = plan->blocks[step->retention];
    gsize size = part_size(plan, part);
    if (block && block->size + size > planner->request->allowance.most)
        block = NULL;
    if (!block)
        size += block_base_size(plan->bank, planner->facts->events);
    if (plan->planned[part] || !is_stored(plan->bank, part) || planner->spent + size > step->limit)
        return NULL;

    if (!block)
        block = plan->blocks[step->retention] = add_block(planner, plan->bank, step->retention);
    raise_part(block, part, step->state);
    block->size += size;
    plan->planned[PART_OFFSETS] = plan->planned[part] = block;
    planner->spent += size;
    return block;
}

/* The offsets come last: alone only if no column has brought them. */
static guint nth_part(const HipoSchema *bank, guint n)
{
    return (n + 1) % parts_in_bank(bank);
}

/* parts is NULL for all. */
static void add_bank(Planner *planner, BankPlan *plan, const guint8 *parts, Step step)
{
    const HipoSchema *bank = plan->bank;
    for (guint n = 0; plan->rows > 0 && n < parts_in_bank(bank); n++)
        if (!parts || parts[nth_part(bank, n)])
            add_part(planner, plan, nth_part(bank, n), &step);
}

static void add_set(Planner *planner, const ColumnSet *set, Step step)
{
    for (guint i = 0; i < set->banks->len; i++)
        add_bank(planner, plan_of(planner, column_set_at(set, i)->bank),
                 column_set_at(set, i)->parts, step);
}

/* What cannot be kept still has to reach its reader. A pass has no reader yet, so there it takes
 * free memory only. */
static void add_own_part(Planner *planner, BankPlan *plan, guint part, const Step *step)
{
    if (add_part(planner, plan, part, step))
        return;
    PlannedBlock *block =
        add_part(planner, plan, part, &(Step){PART_DROPPABLE, RETAIN_TRANSIENT, G_MAXUINT64});
    if (block && planner->request->index)
        block->eviction = EVICT_NOTHING;
}

static guint64 size_of_set(Planner *planner, const ColumnSet *set)
{
    guint64 size = 0;
    for (guint i = 0; i < set->banks->len; i++) {
        const BankParts *entry = column_set_at(set, i);
        const BankPlan *plan = plan_of(planner, entry->bank);
        size += block_base_size(entry->bank, planner->facts->events);
        for (guint part = 0; part < parts_in_bank(entry->bank); part++)
            size += entry->parts[part] ? part_size(plan, part) : 0;
    }
    return size;
}

static void add_own_columns(Planner *planner, Step step)
{
    const ColumnSet *columns = planner->request->columns;
    /* To keep only some of the columns that are read together would spare no reading. */
    if (!planner->request->index && size_of_set(planner, columns) > step.limit)
        step.limit = 0;
    for (guint i = 0; i < columns->banks->len; i++) {
        const BankParts *entry = column_set_at(columns, i);
        BankPlan *plan = plan_of(planner, entry->bank);
        if (plan->rows == 0 && planner->request->index)
            continue;
        for (guint n = 0; n < parts_in_bank(entry->bank); n++)
            if (entry->parts[nth_part(entry->bank, n)])
                add_own_part(planner, plan, nth_part(entry->bank, n), &step);
    }
}

static void add_rest_of_own_banks(Planner *planner, Step step)
{
    const ColumnSet *columns = planner->request->columns;
    for (guint i = 0; i < columns->banks->len; i++)
        add_bank(planner, plan_of(planner, column_set_at(columns, i)->bank), NULL, step);
}

static int by_size(gconstpointer a, gconstpointer b)
{
    gsize left = (*(BankPlan *const *)a)->size;
    gsize right = (*(BankPlan *const *)b)->size;
    return (left > right) - (left < right);
}

/* The smallest banks come first. */
static void add_everything(Planner *planner, Step step)
{
    const RecordFacts *facts = planner->facts;
    plan_of(planner, hipo_events_schema());
    for (guint i = 0; i < hipo_dictionary_count(facts->banks); i++) {
        const HipoSchema *bank = hipo_dictionary_at(facts->banks, i);
        if (!bank->ambiguous && facts->rows(facts->record, bank) > 0)
            plan_of(planner, bank);
    }
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, planner->banks, NULL, NULL);
    g_ptr_array_sort(sorted, by_size);
    for (guint i = 0; i < sorted->len; i++)
        add_bank(planner, sorted->pdata[i], NULL, step);
}

/* A reader that shows its columns one by one mostly finishes a bank before it begins the next. */
static void add_glance(Planner *planner)
{
    const ColumnSet *columns = planner->request->columns;
    const Allowance *allowance = &planner->request->allowance;
    Step step = {PART_DROPPABLE, RETAIN_TRANSIENT,
                 MIN(planner->spent + allowance->most, allowance->glance)};
    if (columns->banks->len > 0)
        add_bank(planner, plan_of(planner, column_set_at(columns, columns->banks->len - 1)->bank),
                 NULL, step);
    add_set(planner, planner->request->declared, step);
    add_set(planner, planner->request->habitual, step);
    add_everything(planner, step);
}

/* Whoever reads an events file, as ROOT does, tells all columns as a library call would.
 * That is believed until the record has to be read once more. */
static gboolean names_all_it_needs(const FileRequest *request, const RecordFacts *facts)
{
    return request->is_whole_query && facts->inflations < 2;
}

/* A column is missed although its record has had a pass, so an analysis is at work. */
static gboolean is_second_pass(const FileRequest *request, const RecordFacts *facts)
{
    return !request->index && (facts->inflations > 0 || facts->was_counted);
}

static guint64 allowed(double rate, const Allowance *allowance, const RecordFacts *facts)
{
    return (guint64)MIN(rate * (double)MAX(facts->length, allowance->least_length), G_MAXUINT32);
}

GPtrArray *plan_record(const FileRequest *request, const RecordFacts *facts)
{
    g_autoptr(GPtrArray) banks = g_ptr_array_new_with_free_func(g_free);
    Planner planner = {request, facts, g_ptr_array_new_with_free_func(g_free), banks};
    const Allowance *allowance = &request->allowance;
    guint64 memory = MIN(allowed(allowance->memory, allowance, facts), allowance->most);
    guint64 disk = allowed(allowance->disk, allowance, facts);
    /* A query's claim has all of the memory's columns saved, so the two then hold the same. */
    guint64 limit = request->is_whole_query ? MAX(memory, disk) : memory + disk;
    Step needed = {request->is_passing ? PART_SAVED : PART_TO_SAVE, RETAIN_KEPT, limit};
    PartState spare = request->is_passing ? PART_SAVED : PART_DROPPABLE;

    /* In a split record each further column is a further read. */
    Breadth breadth = facts->is_split ? MIN(request->breadth, BREADTH_DECLARED) : request->breadth;
    gboolean keeps_spare =
        breadth == BREADTH_USUAL && request->is_new && !names_all_it_needs(request, facts);
    gboolean keeps_all =
        is_second_pass(request, facts) || facts->is_sparse || request->is_first_part;

    add_own_columns(&planner, needed); /* rule 1 */
    if (breadth >= BREADTH_DECLARED)
        add_set(&planner, request->declared, needed); /* rule 2 */
    if (breadth == BREADTH_USUAL)
        add_set(&planner, request->habitual, needed); /* rule 3 */
    if (keeps_spare)                                  /* rule 4 */
        add_rest_of_own_banks(&planner, (Step){spare, RETAIN_KEPT, keeps_all ? limit : memory});
    if (keeps_spare && keeps_all)
        add_everything(&planner, (Step){spare, RETAIN_KEPT, limit}); /* rule 5 */

    if (allowance->glance > 0 && !facts->is_split)
        add_glance(&planner);
    return planner.blocks;
}
