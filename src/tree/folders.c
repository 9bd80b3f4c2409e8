/* Source directories. A link to a directory on its own path is hidden, so the tree is finite. */
#include "tree/folders.h"

#include <errno.h>

#include "engine/catalog/catalog.h"
#include "tree/hints.h"
#include "tree/unlisted.h"

typedef struct {
    Engine *engine;
    const Caller *caller;
    const TreePath *folder;
} Probe;

static gboolean leads_in_a_circle(const TreePath *folder, const SourceStat *stat)
{
    while (folder && !digest_equal(&folder->version, &stat->identity))
        folder = folder->parent;
    return folder != NULL;
}

static gboolean is_absence(const GError *error)
{
    return error->code == ENOENT || error->code == ENOTDIR || error->code == ELOOP ||
           error->code == ENAMETOOLONG;
}

static gboolean find_in_source(Engine *engine, const Caller *caller, const TreePath *folder,
                               const char *name, Finding *finding, GError **error)
{
    Source *source = engine_source(engine);
    g_autofree char *path = tree_path_text(folder, name);
    g_autoptr(GError) refusal = NULL;
    if (!caller_check_right(caller, source, path, SOURCE_REACH, &refusal) &&
        refusal->code != ENOENT)
        return tree_refuse(error, refusal->code);
    SourceStat stat = {0};
    g_autoptr(GError) failure = NULL;
    if (!source_stat(source, path, &stat, caller->cancel, &failure)) {
        /* What a listing shows must not seem absent. */
        if (is_absence(failure) && stat.is_dangling && catalog_admits(engine_catalog(engine), name))
            failure->code = EIO;
        if (is_absence(failure))
            return tree_refuse(error, failure->code == ENOTDIR ? ENOENT : failure->code);
        g_autofree char *location = source_describe(source, path);
        g_propagate_prefixed_error(error, g_steal_pointer(&failure), "%s: ", location);
        return FALSE;
    }
    if (refusal)
        return tree_refuse(error, ENOENT);

    *finding = (Finding){.kind = TREE_FILE, .mtime = stat.mtime};
    if (stat.kind != SOURCE_DIRECTORY)
        return catalog_admits(engine_catalog(engine), name) || tree_refuse(error, ENOENT);
    finding->kind = TREE_FOLDER;
    finding->version = stat.identity;
    return !leads_in_a_circle(folder, &stat) || tree_refuse(error, ELOOP);
}

static gboolean is_taken(gpointer data, const char *name)
{
    const Probe *probe = data;
    return find_in_source(probe->engine, probe->caller, probe->folder, name, &(Finding){0}, NULL);
}

gboolean folder_look_up(Engine *engine, const Caller *caller, const TreePath *folder,
                        const char *name, Finding *finding, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (find_in_source(engine, caller, folder, name, finding, &failure))
        return TRUE;

    UnlistedScope scopes =
        (folder->parent ? 0 : UNLISTED_IN_ROOT) |
        (g_error_matches(failure, TREE_REFUSAL, ENOENT) ? UNLISTED_IN_FOLDER : 0);
    const Unlisted *unlisted =
        unlisted_find(name, scopes, is_taken, &(Probe){engine, caller, folder});
    if (unlisted) {
        *finding = (Finding){.kind = unlisted->kind, .size = unlisted->size};
    } else if (scopes & UNLISTED_IN_FOLDER) {
        hints_in_folder(name, error);
        tree_say_where(error, folder, name);
    } else {
        g_propagate_error(error, g_steal_pointer(&failure));
    }
    return unlisted != NULL;
}

/* The right is judged once more for the very directory that was listed. */
static gboolean check_listing(Engine *engine, const Caller *caller, const char *path,
                              const GPtrArray *entries, GError **error)
{
    if (!caller->is_guest || entries->len == 0)
        return TRUE;
    const SourceEntry *entry = entries->pdata[0];
    return source_check_right(engine_source(engine), path, &entry->directory, &caller->user,
                              SOURCE_READ, NULL) ||
           tree_refuse(error, ESTALE);
}

GPtrArray *folder_list(Engine *engine, const Caller *caller, const TreePath *folder, GError **error)
{
    g_autofree char *path = tree_path_text(folder, NULL);
    if (!caller_check_right(caller, engine_source(engine), path, SOURCE_READ, error))
        return NULL;
    g_autoptr(GPtrArray) entries =
        catalog_list(engine_catalog(engine), path, FALSE, caller->cancel, error);
    if (!entries || !check_listing(engine, caller, path, entries, error))
        return NULL;
    for (guint i = entries->len; i-- > 0;) {
        const SourceEntry *entry = entries->pdata[i];
        if (entry->stat.kind == SOURCE_DIRECTORY && leads_in_a_circle(folder, &entry->stat))
            g_ptr_array_remove_index(entries, i);
    }
    return g_steal_pointer(&entries);
}
