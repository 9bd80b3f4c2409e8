/* One file after another, to stdout. */
#include "cli/copy/cat.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cli/copy/matches.h"
#include "cli/copy/walk.h"

static gboolean print_bytes(Context *context, const guint8 *bytes, gsize length, GError **error)
{
    for (gsize done = 0; done < length;) {
        gssize written = write(STDOUT_FILENO, bytes + done, length - done);
        if (written >= 0) {
            done += written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            context->lost_reader = errno == EPIPE;
            return status_fail(error, STATUS_OUTPUT, "cannot write to stdout: %s",
                               g_strerror(errno));
        }
    }
    return TRUE;
}

/* Prints what the original has open. */
static gboolean print_original(Context *context, const Original *original, GError **error)
{
    g_autofree guint8 *bytes = g_malloc(ORIGINAL_MAX_READ);
    for (guint64 at = original->start; at < original->size; at += ORIGINAL_MAX_READ) {
        gsize length = MIN(original->size - at, ORIGINAL_MAX_READ);
        if (!original_read(original, context, at, length, bytes, error) ||
            !print_bytes(context, bytes, length, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean print_walked(Context *context, Original *original, const ColumnSet *columns,
                             GError **error)
{
    g_autoptr(Walk) walk = walk_new(context, original->spec.dataset, columns);
    walk_add(walk, &original->spec);
    while (walk_next(walk, error) && walk_open(walk, original, error) &&
           print_original(context, original, error))
        ;
    g_clear_pointer(&original->view, view_free); /* before the reader that it borrows */
    return *error == NULL;
}

/* Neighbouring paths of one dataset. Starts as {0}. */
typedef struct {
    guint end;
    Dataset *dataset;
    ColumnSet *columns; /* of the paths that are still to be printed */
} Run;

static void run_clear(Run *run)
{
    g_clear_pointer(&run->columns, column_set_free);
    g_clear_pointer(&run->dataset, dataset_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static void run_begin(Run *run, Context *context, const GPtrArray *matches, guint first,
                      Dataset *dataset)
{
    run_clear(run);
    *run = (Run){first, dataset_ref(dataset), column_set_new()};
    for (; run->end < matches->len; run->end++) {
        g_auto(Original) next = {0};
        if (!original_find(&next, context, ((const Match *)matches->pdata[run->end])->path, NULL) ||
            next.spec.dataset != dataset)
            break;
        view_add_columns(&next.spec, run->columns);
    }
}

/* A .npy begins with its number of rows, so a pipe cannot get it before the count. */
static gboolean print_view(Context *context, Original *original, const ColumnSet *columns,
                           GError **error)
{
    const ViewSpec *spec = &original->spec;
    if (walk_suits(original) && spec->format != VIEW_NPY && spec->format != VIEW_PARQUET)
        return print_walked(context, original, columns, error);
    if (columns->banks->len > 0 && !view_size_is_known(spec))
        context_count(context, spec->dataset, columns);
    return original_open(original, context, spec, error) &&
           print_original(context, original, error);
}

static gboolean print_file(Context *context, const GPtrArray *matches, guint index, Run *run,
                           GError **error)
{
    g_auto(Original) original = {0};
    if (!original_find(&original, context, ((const Match *)matches->pdata[index])->path, error))
        return FALSE;
    if (original.text)
        return print_original(context, &original, error);
    if (index >= run->end || run->dataset != original.spec.dataset)
        run_begin(run, context, matches, index, original.spec.dataset);
    g_autoptr(ColumnSet) own = column_set_new();
    view_add_columns(&original.spec, own);
    gboolean ok = print_view(context, &original, run->columns, error);
    column_set_subtract(run->columns, own);
    return ok;
}

/* It stops at a fault, since later bytes would be taken for those that are missing. */
void cat_files(Context *context)
{
    g_autoptr(GPtrArray) matches =
        matches_find(context, (const char *const *)context->arguments->paths, FALSE);
    g_autoptr(GError) error = NULL;
    g_auto(Run) run = {0};
    for (guint i = 0; matches && !error && i < matches->len; i++)
        if (!print_file(context, matches, i, &run, &error) && !context->lost_reader)
            context_report(context, ((const Match *)matches->pdata[i])->path, error);
}
