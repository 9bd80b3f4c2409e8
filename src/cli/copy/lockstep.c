/* The first pass counts the rows. Then all files advance together, a few slices at a step, and
 * share one reader. So where the first pass could not keep the columns, one more serves them all.
 */
#include "cli/copy/lockstep.h"

#include "base/threads.h"
#include "view/strands.h"

#define MAX_STEP ((guint64)16 << 20)

/* One file. While pieces are written, only has_failed changes. */
typedef struct {
    const char *path;
    Original original;
    const Table *table; /* NULL if its bytes need no record */
    GArray *strands;    /* Strand */
    guint finished;     /* the strands before this one are written */
    Output *output;
    gint has_failed; /* atomic */
} Transfer;

typedef struct {
    Transfer *transfer;
    guint64 position;
    gsize length;
} Piece;

typedef struct {
    Context *context;
    Dataset *dataset; /* or NULL */
    Reader *reader;
    const Table *events; /* NULL if no file needs a record */
    GPtrArray *transfers;
    GThreadPool *pool;

    GMutex lock; /* guards the rest */
    GCond written;
    guint pending; /* pieces */
    GError *error; /* of the first write that failed */
} Lockstep;

static void transfer_free(gpointer pointer)
{
    Transfer *transfer = pointer;
    g_clear_pointer(&transfer->output, output_free);
    g_clear_pointer(&transfer->strands, g_array_unref);
    original_clear(&transfer->original);
    g_free(transfer);
}

/* The first path that leads to a dataset gives it. Faults show again when the path is opened. */
static void share_reader(Lockstep *lockstep, const char *path)
{
    Context *context = lockstep->context;
    g_autoptr(TreePath) found = tree_resolve(context->tree, &context->caller, path, NULL);
    ViewSpec spec;
    if (!found || !tree_specify(context->tree, &context->caller, found, &spec, NULL))
        return;
    lockstep->dataset = spec.dataset;
    lockstep->reader = reader_new(spec.dataset, spec.user, READER_SHARED);
}

/* Some formats would name a column only when they come to it, too late for the records before. */
static void join_reader(Lockstep *lockstep, const ViewSpec *spec)
{
    g_autoptr(ColumnSet) columns = column_set_new();
    strands_add_columns(spec, columns);
    for (guint i = 0; i < columns->banks->len; i++) {
        const BankParts *entry = column_set_at(columns, i);
        const Table *table = table_is_counted(spec->dataset, entry->bank)
                                 ? table_count(spec->dataset, entry->bank, NULL, NULL, NULL)
                                 : NULL;
        for (guint c = 0; table && c < entry->bank->n_columns; c++)
            if (entry->parts[part_of_column(c)])
                reader_column(lockstep->reader, table, (ColumnId){COLUMN_VALUES, c});
    }
}

static gboolean open_transfer(Lockstep *lockstep, Transfer *transfer, GError **error)
{
    Context *context = lockstep->context;
    const Original *original = &transfer->original;
    if (!lockstep->reader)
        share_reader(lockstep, transfer->path);
    if (!original_open(&transfer->original, context, transfer->path, error))
        return FALSE;
    if (!original->view || original->spec.format == VIEW_SCHEMA) {
        transfer->strands = g_array_new(FALSE, FALSE, sizeof(Strand));
        g_array_append_vals(transfer->strands, &(Strand){.size = original->size}, 1);
        return TRUE;
    }
    if (original->spec.dataset != lockstep->dataset)
        return status_fail(error, STATUS_SOURCE, "%s: its source has changed meanwhile",
                           transfer->path);
    transfer->table = strands_table(&original->spec, context->caller.cancel, error);
    if (!transfer->table)
        return FALSE;
    if (!lockstep->events)
        lockstep->events = table_count(lockstep->dataset, hipo_events_schema(), NULL, NULL, error);
    if (!lockstep->events)
        return FALSE;
    transfer->strands = strands_new(&original->spec, transfer->table, original->size);
    join_reader(lockstep, &original->spec);
    return TRUE;
}

static gboolean add_transfer(Lockstep *lockstep, Outputs *outputs, const char *path, GError **error)
{
    g_autoptr(GError) fault = NULL;
    Transfer *transfer = g_new0(Transfer, 1);
    transfer->path = path;
    if (!open_transfer(lockstep, transfer, &fault)) {
        context_report(lockstep->context, path, fault);
        transfer_free(transfer);
        return TRUE;
    }
    g_ptr_array_add(lockstep->transfers, transfer);
    context_advance(lockstep->context, (Progress){.bytes = transfer->original.size});
    transfer->output = output_new(outputs, path, error);
    return transfer->output != NULL;
}

/* Fails only for the output. */
static gboolean copy_piece(Context *context, const Piece *piece, GError **error)
{
    Transfer *transfer = piece->transfer;
    g_autofree guint8 *bytes = g_malloc(piece->length);
    g_autoptr(GError) fault = NULL;
    if (original_read(&transfer->original, context, piece->position, piece->length, bytes, &fault))
        return output_write(transfer->output, piece->position, piece->length, bytes, error);
    g_atomic_int_set(&transfer->has_failed, TRUE);
    context_report(context, transfer->path, fault);
    return TRUE;
}

static void run_piece(gpointer pointer, gpointer data)
{
    g_autofree Piece *piece = pointer;
    Lockstep *lockstep = data;
    g_mutex_lock(&lockstep->lock);
    gboolean is_wanted = !lockstep->error && !g_atomic_int_get(&piece->transfer->has_failed);
    g_mutex_unlock(&lockstep->lock);

    g_autoptr(GError) error = NULL;
    if (is_wanted && copy_piece(lockstep->context, piece, &error))
        context_advance(lockstep->context, (Progress){.bytes_done = piece->length});
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lockstep->lock);
    if (!lockstep->error)
        lockstep->error = g_steal_pointer(&error);
    if (--lockstep->pending == 0)
        g_cond_signal(&lockstep->written);
}

static void push_range(Lockstep *lockstep, Transfer *transfer, guint64 position, guint64 end)
{
    for (; position < end; position += ORIGINAL_MAX_READ) {
        Piece piece = {transfer, position, MIN(end - position, ORIGINAL_MAX_READ)};
        gpointer task = g_memdup2(&piece, sizeof piece);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lockstep->lock);
        lockstep->pending++;
        g_thread_pool_push(lockstep->pool, task, NULL);
    }
}

/* Where a row begins, for rows before and after the strand too. */
static guint64 position_of(const Strand *strand, guint64 row)
{
    if (row <= strand->first_row)
        return strand->position;
    guint64 rows = MIN(row - strand->first_row, strand->rows);
    return strand->position + (guint64)((unsigned __int128)strand->size * rows / strand->rows);
}

/* Pushes the bytes of some slices, and those that need no record as they come. */
static void push_slices(Lockstep *lockstep, Transfer *transfer, gsize first, gsize end)
{
    guint64 first_row = transfer->table ? transfer->table->slice_rows[first] : 0;
    guint64 end_row = transfer->table ? transfer->table->slice_rows[end] : 0;
    for (guint i = transfer->finished; i < transfer->strands->len; i++) {
        const Strand *strand = &g_array_index(transfer->strands, Strand, i);
        if (strand->first_row > end_row)
            break;
        if (strand->rows > 0)
            push_range(lockstep, transfer, position_of(strand, first_row),
                       position_of(strand, end_row));
        else
            push_range(lockstep, transfer, strand->position, strand->position + strand->size);
        if (i == transfer->finished && strand->first_row + strand->rows <= end_row)
            transfer->finished++;
    }
}

/* About what one slice takes in the files, and in memory for its offsets. */
static double slice_weight(const Lockstep *lockstep, gsize slice)
{
    const Table *events = lockstep->events;
    double weight = 0;
    for (guint i = 0; i < lockstep->transfers->len; i++) {
        const Transfer *transfer = lockstep->transfers->pdata[i];
        const Table *table = transfer->table;
        if (table && table->slice_rows[slice + 1] > table->slice_rows[slice])
            weight += (double)(table->slice_rows[slice + 1] - table->slice_rows[slice]) *
                          (double)transfer->original.size / (double)table->rows +
                      (double)(events->slice_rows[slice + 1] - events->slice_rows[slice]) *
                          sizeof(guint32);
    }
    return weight;
}

static gsize step_end(const Lockstep *lockstep, gsize first)
{
    guint64 memory = engine_options(lockstep->context->engine)->memory;
    double room = (double)MIN(share_of(memory, SHARE_SLAB), MAX_STEP);
    gsize end = first;
    for (; lockstep->events && end < lockstep->events->n_slices; end++) {
        room -= slice_weight(lockstep, end);
        if (room < 0 && end > first)
            break;
    }
    return end;
}

static gboolean await_step(Lockstep *lockstep)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lockstep->lock);
    while (lockstep->pending > 0)
        g_cond_wait(&lockstep->written, &lockstep->lock);
    return !lockstep->error && !cancel_is_requested(lockstep->context->caller.cancel);
}

static gboolean write_all(Lockstep *lockstep)
{
    const Table *events = lockstep->events;
    gsize first = 0;
    do {
        gsize end = step_end(lockstep, first);
        for (guint i = 0; i < lockstep->transfers->len; i++)
            push_slices(lockstep, lockstep->transfers->pdata[i], first, end);
        if (!await_step(lockstep))
            return FALSE;
        first = end;
    } while (events && first < events->n_slices);
    return TRUE;
}

static gboolean publish_all(Lockstep *lockstep, GError **error)
{
    for (guint i = 0; i < lockstep->transfers->len; i++) {
        Transfer *transfer = lockstep->transfers->pdata[i];
        if (g_atomic_int_get(&transfer->has_failed))
            continue;
        if (!output_publish(transfer->output, error))
            return FALSE;
        context_advance(lockstep->context, (Progress){.files_done = 1});
    }
    return TRUE;
}

static void run(Lockstep *lockstep, Outputs *outputs, const GPtrArray *paths)
{
    Context *context = lockstep->context;
    for (guint i = 0; i < paths->len; i++)
        if (cancel_is_requested(context->caller.cancel) ||
            !add_transfer(lockstep, outputs, paths->pdata[i], &lockstep->error))
            return;

    const EngineOptions *options = engine_options(context->engine);
    guint threads =
        CLAMP(share_of(options->memory, SHARE_REPLIES) / ORIGINAL_MAX_READ, 1, options->threads);
    lockstep->pool = threads_start(threads, run_piece, lockstep, &lockstep->error);
    if (!lockstep->pool)
        return;
    engine_charge(context->engine, (gssize)(threads * ORIGINAL_MAX_READ));
    gboolean is_written = write_all(lockstep);
    threads_finish(lockstep->pool);
    engine_charge(context->engine, -(gssize)(threads * ORIGINAL_MAX_READ));
    if (is_written)
        publish_all(lockstep, &lockstep->error);
}

gboolean lockstep_copy(Context *context, Outputs *outputs, const GPtrArray *paths, GError **error)
{
    Lockstep lockstep = {context, .transfers = g_ptr_array_new_with_free_func(transfer_free)};
    g_mutex_init(&lockstep.lock);
    g_cond_init(&lockstep.written);
    run(&lockstep, outputs, paths);
    g_ptr_array_unref(lockstep.transfers);
    g_clear_pointer(&lockstep.reader, reader_free);
    g_clear_pointer(&lockstep.dataset, dataset_unref);
    g_cond_clear(&lockstep.written);
    g_mutex_clear(&lockstep.lock);
    if (lockstep.error)
        g_propagate_error(error, lockstep.error);
    return !lockstep.error;
}
