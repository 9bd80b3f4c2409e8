/* The columns and tables are written side by side in one walk. The other files need their size
 * first, and follow one by one. A pool of threads makes and writes the bytes. */
#include "cli/copy/transfers.h"

#include "base/threads.h"
#include "cli/copy/groups.h"

#define MAX_PENDING 1024 /* pieces */

/* One file. While pieces are written, only has_failed and the groups change. */
typedef struct {
    const char *path;
    Original original;
    Output *output;
    Groups *groups;  /* for a table.parquet */
    guint64 size;    /* of the output, once all pieces are written */
    gint has_failed; /* atomic */
} Transfer;

/* Some bytes of the original, or for groups their step. */
typedef struct {
    Transfer *transfer;
    guint64 from;
    guint64 to;
    gsize length;
} Piece;

typedef struct {
    Context *context;
    GThreadPool *pool;
    guint threads;
    gint cannot_write; /* atomic */

    GMutex lock; /* guards the rest */
    GCond written;
    guint pending; /* pieces */
} Writers;

static void transfer_free(gpointer pointer)
{
    Transfer *transfer = pointer;
    g_clear_pointer(&transfer->groups, groups_free);
    g_clear_pointer(&transfer->output, output_free);
    original_clear(&transfer->original);
    g_free(transfer);
}

static gboolean goes_on(Writers *writers, Transfer *transfer)
{
    return !g_atomic_int_get(&writers->cannot_write) && !g_atomic_int_get(&transfer->has_failed) &&
           !cancel_is_requested(writers->context->caller.cancel);
}

/* Takes one step of a transfer, unless it is over. An error ends it, or all of them. */
static gboolean attempt(Writers *writers, Transfer *transfer,
                        gboolean (*step)(Writers *, Transfer *, gpointer, GError **), gpointer data)
{
    g_autoptr(GError) error = NULL;
    if (!goes_on(writers, transfer))
        return FALSE;
    if (step(writers, transfer, data, &error))
        return TRUE;
    g_atomic_int_set(&transfer->has_failed, TRUE);
    if (!g_error_matches(error, STATUS_ERROR, STATUS_OUTPUT) ||
        g_atomic_int_compare_and_exchange(&writers->cannot_write, FALSE, TRUE))
        context_report(writers->context, transfer->path, error);
    return FALSE;
}

static gboolean write_piece(Writers *writers, Transfer *transfer, gpointer data, GError **error)
{
    const Piece *piece = data;
    if (transfer->groups)
        return groups_write_step(transfer->groups, error);
    g_autofree guint8 *bytes = g_malloc(piece->length);
    context_advance(writers->context, (Progress){.bytes_done = piece->length});
    return original_read(&transfer->original, writers->context, piece->from, piece->length, bytes,
                         error) &&
           output_write(transfer->output, piece->to, piece->length, bytes, error);
}

static void run_piece(gpointer pointer, gpointer data)
{
    g_autofree Piece *piece = pointer;
    Writers *writers = data;
    attempt(writers, piece->transfer, write_piece, piece);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writers->lock);
    if (--writers->pending <= writers->threads)
        g_cond_signal(&writers->written);
}

static void await_pieces(Writers *writers, guint most_left)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writers->lock);
    while (writers->pending > most_left)
        g_cond_wait(&writers->written, &writers->lock);
}

static void push(Writers *writers, Piece piece)
{
    await_pieces(writers, MAX_PENDING);
    gpointer task = g_memdup2(&piece, sizeof piece);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&writers->lock);
    writers->pending++;
    g_thread_pool_push(writers->pool, task, NULL);
}

/* Appends what the original has open. */
static void push_bytes(Writers *writers, Transfer *transfer)
{
    const Original *original = &transfer->original;
    for (guint64 at = original->start; at < original->size && goes_on(writers, transfer);
         at += ORIGINAL_MAX_READ) {
        gsize length = MIN(original->size - at, ORIGINAL_MAX_READ);
        push(writers, (Piece){transfer, at, transfer->size, length});
        transfer->size += length;
    }
}

static gboolean create(Writers *writers, Transfer *transfer, GError **error)
{
    const ViewSpec *spec = &transfer->original.spec;
    transfer->output = output_new(writers->context->outputs, transfer->path, error);
    if (!transfer->output || spec->format != VIEW_PARQUET || !walk_suits(&transfer->original))
        return transfer->output != NULL;
    transfer->groups = groups_new(writers->context, spec, transfer->path, transfer->output, error);
    return transfer->groups != NULL;
}

static gboolean push_step(Writers *writers, Transfer *transfer, gpointer walk, GError **error)
{
    if (!transfer->output && !create(writers, transfer, error))
        return FALSE;
    if (transfer->groups ? !groups_take_step(transfer->groups, walk, error)
                         : !walk_open(walk, &transfer->original, error))
        return FALSE;
    if (transfer->groups)
        push(writers, (Piece){transfer});
    else
        push_bytes(writers, transfer);
    return TRUE;
}

static gboolean push_whole(Writers *writers, Transfer *transfer, G_GNUC_UNUSED gpointer data,
                           GError **error)
{
    Original *original = &transfer->original;
    g_autoptr(ColumnSet) columns = column_set_new();
    if (!original->text && !original->spec.bank)
        view_add_columns(&original->spec, columns);
    if (columns->banks->len > 0)
        context_count(writers->context, original->spec.dataset, columns);
    if (!original_open(original, writers->context, &original->spec, error) ||
        !create(writers, transfer, error))
        return FALSE;
    context_advance(writers->context, (Progress){.bytes = original->size});
    push_bytes(writers, transfer);
    return TRUE;
}

static gboolean publish(Writers *writers, Transfer *transfer, G_GNUC_UNUSED gpointer data,
                        GError **error)
{
    if (transfer->original.spec.format == VIEW_NPY) {
        guint8 header[NPY_HEADER_SIZE];
        view_npy_header(&transfer->original.spec, transfer->size, header);
        if (!output_write(transfer->output, 0, sizeof header, header, error))
            return FALSE;
    }
    context_advance(writers->context, (Progress){.files_done = 1});
    return (!transfer->groups || groups_finish(transfer->groups, error)) &&
           output_publish(transfer->output, error);
}

static void write_walked(Writers *writers, const GPtrArray *transfers)
{
    Context *context = writers->context;
    const Transfer *first = transfers->pdata[0];
    g_autoptr(Walk) walk = walk_new(context, first->original.spec.dataset, NULL);
    for (guint i = 0; i < transfers->len; i++)
        walk_add(walk, &((Transfer *)transfers->pdata[i])->original.spec);

    g_autoptr(GError) error = NULL;
    guint64 before = context->progress.bytes_done; /* no piece is under way */
    for (gboolean is_wanted = TRUE; is_wanted && walk_next(walk, &error);) {
        is_wanted = FALSE;
        for (guint i = 0; i < transfers->len; i++)
            is_wanted |= attempt(writers, transfers->pdata[i], push_step, walk);
        await_pieces(writers, 0);
        context_extrapolate(context, before, walk_share_done(walk));
    }
    if (error)
        context_report(context, first->path, error);
    for (guint i = 0; !error && i < transfers->len; i++)
        attempt(writers, transfers->pdata[i], publish, NULL);
    for (guint i = 0; i < transfers->len; i++) /* before the reader that they borrow */
        g_clear_pointer(&((Transfer *)transfers->pdata[i])->original.view, view_free);
}

/* The first file that is walked gives the dataset. */
static gboolean find(Writers *writers, Transfer *transfer, gpointer data, GError **error)
{
    const GPtrArray *walked = data;
    const Transfer *first = walked->len ? walked->pdata[0] : transfer;
    if (!original_find(&transfer->original, writers->context, transfer->path, error))
        return FALSE;
    return transfer->original.spec.dataset == first->original.spec.dataset ||
           status_fail(error, STATUS_SOURCE, "%s: its source has changed meanwhile",
                       transfer->path);
}

static void write_all(Writers *writers, const GPtrArray *paths)
{
    g_autoptr(GPtrArray) walked = g_ptr_array_new_with_free_func(transfer_free);
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        Transfer *transfer = g_memdup2(&(Transfer){paths->pdata[i]}, sizeof *transfer);
        gboolean is_walked =
            attempt(writers, transfer, find, walked) && walk_suits(&transfer->original);
        g_ptr_array_add(is_walked ? walked : others, transfer);
    }
    if (walked->len > 0)
        write_walked(writers, walked);
    for (guint i = 0; i < others->len; i++) {
        attempt(writers, others->pdata[i], push_whole, NULL);
        await_pieces(writers, 0);
        attempt(writers, others->pdata[i], publish, NULL);
        transfer_free(others->pdata[i]);
    }
}

gboolean transfers_run(Context *context, const GPtrArray *paths)
{
    const EngineOptions *options = engine_options(context->engine);
    guint threads =
        CLAMP(share_of(options->memory, SHARE_REPLIES) / ORIGINAL_MAX_READ, 1, options->threads);
    Writers writers = {context, .threads = threads};
    g_autoptr(GError) error = NULL;
    writers.pool = threads_start(threads, run_piece, &writers, &error);
    if (!writers.pool) {
        context_report(context, "", error);
        return FALSE;
    }
    g_mutex_init(&writers.lock);
    g_cond_init(&writers.written);
    engine_charge(context->engine, (gssize)(threads * ORIGINAL_MAX_READ));
    write_all(&writers, paths);
    threads_finish(writers.pool);
    engine_charge(context->engine, -(gssize)(threads * ORIGINAL_MAX_READ));
    g_cond_clear(&writers.written);
    g_mutex_clear(&writers.lock);
    return !writers.cannot_write;
}
