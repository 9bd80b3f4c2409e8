/* Which events a condition selects is known only after a pass. Such a dataset is therefore walked
 * part by part: the pass over one keeps its columns, and the steps then find them in memory. */
#include "cli/copy/walk.h"

#include "engine/catalog/parts.h"

/* Records inflate to some four times their size, and the memory must hold three parts: the last,
 * this one and the next. */
#define PARTS_IN_MEMORY 32
#define MAX_PART_BYTES ((guint64)64 << 20)

/* Likewise for the records of one step. */
#define STEPS_IN_MEMORY 256
#define MAX_STEP_BYTES ((guint64)8 << 20)

typedef struct {
    Table *table; /* of this step; NULL until it is needed */
    guint64 rows_before;
} BankRows;

struct Walk {
    Context *context;
    Dataset *dataset;
    const ColumnSet *later;
    ColumnSet *columns;
    GHashTable *banks; /* HipoSchema -> BankRows */
    guint64 steps;

    Dataset *cut; /* NULL if the dataset is its own only part */
    guint64 n_parts;
    guint64 parts_begun;
    Dataset *part;
    Reader *reader;
    const Table *events;   /* of the part */
    guint64 events_before; /* that part */
    gsize first;           /* the step's slices in it */
    gsize end;
};

gboolean walk_suits(const Original *original)
{
    const ViewSpec *spec = &original->spec;
    return spec->bank && spec->format != VIEW_SCHEMA && !(spec->bank->id & HIPO_ID_COMPOSITE);
}

Walk *walk_new(Context *context, Dataset *dataset, const ColumnSet *later)
{
    Walk *walk = g_new(Walk, 1);
    *walk = (Walk){context,
                   dataset,
                   later,
                   column_set_new(),
                   g_hash_table_new_full(NULL, NULL, NULL, g_free),
                   .n_parts = 1};
    return walk;
}

static void leave_step(G_GNUC_UNUSED gpointer bank, gpointer value, G_GNUC_UNUSED gpointer data)
{
    BankRows *rows = value;
    rows->rows_before += rows->table ? rows->table->rows : 0;
    g_clear_pointer(&rows->table, g_free);
}

static void leave_part(Walk *walk)
{
    walk->events_before += walk->events ? walk->events->rows : 0;
    walk->first = walk->end = 0;
    g_clear_pointer(&walk->reader, reader_free);
    g_clear_pointer(&walk->part, dataset_unref);
}

void walk_free(Walk *walk)
{
    g_hash_table_foreach(walk->banks, leave_step, NULL);
    leave_part(walk);
    g_clear_pointer(&walk->cut, dataset_unref);
    g_hash_table_unref(walk->banks);
    column_set_free(walk->columns);
    g_free(walk);
}

void walk_add(Walk *walk, const ViewSpec *spec)
{
    view_add_columns(spec, walk->columns);
}

static gboolean cut_into_parts(Walk *walk, GError **error)
{
    Engine *engine = walk->context->engine;
    guint64 size = MIN(engine_options(engine)->memory / PARTS_IN_MEMORY, MAX_PART_BYTES);
    walk->cut = catalog_parts(engine_catalog(engine), walk->dataset, size, error);
    if (walk->cut)
        walk->n_parts = parts_count(walk->cut);
    return walk->cut != NULL;
}

static gboolean enter_part(Walk *walk, GError **error)
{
    const Caller *caller = &walk->context->caller;
    Catalog *catalog = engine_catalog(walk->context->engine);
    leave_part(walk);
    walk->part = walk->cut && walk->n_parts > 0
                     ? catalog_part(catalog, walk->cut, walk->parts_begun)
                     : dataset_ref(walk->dataset);
    walk->parts_begun++;
    g_autoptr(Request) request =
        context_request(walk->context, walk->part, walk->later ? walk->later : walk->columns);
    request->is_passing |= !walk->later;
    walk->events = table_count(walk->part, hipo_events_schema(), request, caller->cancel, error);
    if (!walk->events)
        return FALSE;
    walk->reader = reader_new_for(walk->part, caller->user.uid, request);
    reader_add_all(walk->reader, walk->columns);
    return TRUE;
}

static gsize step_end(const Walk *walk)
{
    guint64 least =
        MIN(engine_options(walk->context->engine)->memory / STEPS_IN_MEMORY, MAX_STEP_BYTES);
    gsize end = walk->first;
    for (guint64 bytes = 0; bytes < least && end < walk->events->n_slices; end++)
        bytes += table_stored_bytes(walk->part, end);
    return end;
}

gboolean walk_next(Walk *walk, GError **error)
{
    g_hash_table_foreach(walk->banks, leave_step, NULL);
    if (walk->steps++ == 0)
        return dataset_check_sound(walk->dataset, error) &&
               (dataset_is_ready(walk->dataset) || cut_into_parts(walk, error)) &&
               enter_part(walk, error);
    if (!walk->later)
        reader_give_up(walk->reader, walk->first, walk->end);
    while (walk->end == walk->events->n_slices) {
        /* The counts are in memory now. Going through them logs the nodes that no bank shows. */
        if (walk->columns->banks->len > 0)
            table_is_counted(walk->part, column_set_at(walk->columns, 0)->bank);
        if (walk->parts_begun >= walk->n_parts || !enter_part(walk, error))
            return FALSE;
    }
    walk->first = walk->end;
    walk->end = step_end(walk);
    return check_not_cancelled(walk->context->caller.cancel, NULL, error);
}

double walk_share_done(const Walk *walk)
{
    double of_part = (double)walk->end / (double)MAX(walk->events->n_slices, 1);
    return ((double)walk->parts_begun - 1 + of_part) / (double)MAX(walk->n_parts, 1);
}

gboolean walk_narrow(Walk *walk, ViewSpec *spec, GError **error)
{
    BankRows *rows = g_hash_table_lookup(walk->banks, spec->bank);
    if (!rows)
        g_hash_table_insert(walk->banks, (gpointer)spec->bank, rows = g_new0(BankRows, 1));
    if (!rows->table) {
        rows->table = reader_count(walk->reader, spec->bank, walk->first, walk->end,
                                   walk->context->caller.cancel, error);
        if (!rows->table)
            return FALSE;
        rows->table->rows_before = rows->rows_before;
        rows->table->events_before = walk->events_before;
    }
    spec->dataset = walk->part;
    spec->table = rows->table;
    spec->reader = walk->reader;
    return TRUE;
}

/* The view of each step begins with what that of the first consists of: the header, and for
 * _offsets the value that the step before has ended with. Those bytes are skipped. */
gboolean walk_open(Walk *walk, Original *original, GError **error)
{
    ViewSpec spec = original->spec;
    g_clear_pointer(&original->view, view_free);
    if (walk->steps == 2)
        original->start = original->size;
    original->size = original->start;
    if (!walk_narrow(walk, &spec, error))
        return FALSE;
    gboolean adds_nothing =
        walk->steps > 1 && spec.table->rows == 0 && spec.column.kind != COLUMN_OFFSETS;
    return adds_nothing || original_open(original, walk->context, &spec, error);
}
