/* Faults, progress, and reading a file of the tree whatever its kind. */
#include "cli/copy/context.h"

#include <string.h>

/* The tree answers with an errno value where a mount's caller would know the path. */
static GError *explain(const char *path, const GError *error)
{
    if (error->domain == TREE_REFUSAL)
        return g_error_new(STATUS_ERROR, STATUS_NO_PATH, "%s: %s", path, g_strerror(error->code));
    if (error->domain == TREE_COMPLAINT)
        return g_error_new_literal(STATUS_ERROR, STATUS_NO_PATH, error->message);
    return g_error_copy(error);
}

void context_report(Context *context, const char *path, const GError *error)
{
    g_autoptr(GError) explained = explain(path, error);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&context->lock);
    if (cancel_is_requested(context->caller.cancel) ||
        !g_hash_table_add(context->reported, g_strdup(explained->message)))
        return;
    Status status = status_report(explained);
    if (context->status == STATUS_OK)
        context->status = status;
}

void context_advance(Context *context, Progress step)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&context->lock);
    context->progress.bytes += step.bytes;
    context->progress.bytes_done += step.bytes_done;
    context->progress.files += step.files;
    context->progress.files_done += step.files_done;
}

void context_extrapolate(Context *context, guint64 before, double share)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&context->lock);
    Progress *progress = &context->progress;
    if (share > 0)
        progress->bytes = before + (guint64)((double)(progress->bytes_done - before) / share);
}

Request *context_request(Context *context, Dataset *dataset, const ColumnSet *columns)
{
    Request *request = dataset_request(dataset, context->caller.user.uid);
    request->breadth = BREADTH_DECLARED;
    column_set_free(request->declared);
    request->declared = column_set_new();
    column_set_merge(request->declared, columns);
    return request;
}

void context_count(Context *context, Dataset *dataset, const ColumnSet *columns)
{
    g_autoptr(Request) hint = context_request(context, dataset, columns);
    g_free(table_totals(dataset, hint, context->caller.cancel, NULL));
}

gboolean original_find(Original *original, Context *context, const char *path, GError **error)
{
    const Caller *caller = &context->caller;
    g_autoptr(TreePath) found = tree_resolve(context->tree, caller, path, error);
    if (!found || found->kind != TREE_REPORT)
        return found && tree_specify(context->tree, caller, found, &original->spec, error);
    original->text = tree_render(context->tree, caller, found, 0);
    original->size = g_bytes_get_size(original->text);
    return TRUE;
}

gboolean original_open(Original *original, Context *context, const ViewSpec *spec, GError **error)
{
    g_clear_pointer(&original->view, view_free);
    if (!original->text && view_size(spec, &original->size, context->caller.cancel, error))
        original->view = view_open(spec, context->caller.cancel, error);
    return original->text || original->view;
}

void original_clear(Original *original)
{
    g_clear_pointer(&original->view, view_free);
    g_clear_pointer(&original->spec.dataset, dataset_unref);
    g_clear_pointer(&original->text, g_bytes_unref);
}

gboolean original_read(const Original *original, Context *context, guint64 position, gsize length,
                       guint8 *bytes, GError **error)
{
    if (original->view)
        return view_read(original->view, position, length, bytes, context->caller.cancel, error);
    memcpy(bytes, (const guint8 *)g_bytes_get_data(original->text, NULL) + position, length);
    return TRUE;
}
