/* Goes through the tree along a pattern, name by name. */
#include "cli/copy/matches.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "tree/unlisted.h"

typedef struct {
    Context *context;
    gboolean globs;
    GPtrArray *matches; /* NULL in a preview, which reports nothing */
    gboolean has_faults;
    char *hint; /* for the last name that was missing, or NULL */

    Dataset *dataset;   /* in a preview: that of the last file, or NULL */
    ColumnSet *columns; /* and what is wanted of it */
} Search;

static void follow_names(Search *search, const TreePath *path, const char *const *names);

static void match_free(gpointer pointer)
{
    Match *match = pointer;
    g_free(match->dataset);
    g_free(match->path);
    g_free(match);
}

/* A name that is missing is no fault of a pattern, which may match elsewhere. */
static void note_fault(Search *search, const TreePath *path, const char *name, const GError *error)
{
    gboolean is_missing = g_error_matches(error, TREE_REFUSAL, ENOENT) ||
                          g_error_matches(error, TREE_REFUSAL, ENOTDIR);
    if (g_error_matches(error, TREE_COMPLAINT, ENOENT) && name && *name != '@') {
        g_free(search->hint);
        search->hint = g_strdup(error->message);
        return;
    }
    if (!search->matches || is_missing)
        return;
    g_autofree char *text = tree_path_text(path, name);
    context_report(search->context, text, error);
    search->has_faults = TRUE;
}

static void count_previewed(Search *search)
{
    if (search->dataset)
        context_count(search->context, search->dataset, search->columns);
    g_clear_pointer(&search->columns, column_set_free);
    g_clear_pointer(&search->dataset, dataset_unref);
}

static void preview_file(Search *search, const TreePath *path)
{
    ViewSpec spec;
    if (!tree_specify(search->context->tree, &search->context->caller, path, &spec, NULL))
        return;
    if (spec.dataset != search->dataset) {
        count_previewed(search);
        search->dataset = dataset_ref(spec.dataset);
        search->columns = column_set_new();
    }
    view_add_columns(&spec, search->columns);
    dataset_unref(spec.dataset);
}

static void add_file(Search *search, const TreePath *path)
{
    if (!search->matches) {
        preview_file(search, path);
        return;
    }
    /* This fixes the version of its source, so that all matches come from one. */
    g_autoptr(GError) error = NULL;
    ViewSpec spec = {0};
    if (path->kind == TREE_VIEW &&
        !tree_specify(search->context->tree, &search->context->caller, path, &spec, &error)) {
        note_fault(search, path, NULL, error);
        return;
    }
    g_clear_pointer(&spec.dataset, dataset_unref);
    g_assert(path->parent); /* the root is a directory */
    const TreePath *dataset = path->parent->kind == TREE_BANK ? path->parent->parent : path->parent;
    Match match = {tree_path_text(path, NULL),
                   path->kind == TREE_VIEW ? tree_path_text(dataset, NULL) : NULL};
    g_ptr_array_add(search->matches, g_memdup2(&match, sizeof match));
}

static void enter(Search *search, const TreePath *parent, const char *name, const char *const *rest)
{
    Context *context = search->context;
    g_autoptr(GError) error = NULL;
    Finding finding;
    if (!tree_look_up(context->tree, &context->caller, parent, name, &finding, &error)) {
        note_fault(search, parent, name, error);
        return;
    }
    TreePath child = tree_path_child(parent, name, &finding);
    follow_names(search, &child, rest);
}

static void add_name(gpointer names, const char *name, G_GNUC_UNUSED gboolean is_directory)
{
    g_ptr_array_add(names, g_strdup(name));
}

/* Without a glob, it enters every listed name. */
static void enter_listed(Search *search, const TreePath *path, const char *glob,
                         const char *const *rest)
{
    Context *context = search->context;
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) listed = g_ptr_array_new_with_free_func(g_free);
    if (!tree_list(context->tree, &context->caller, path, add_name, listed, &error)) {
        note_fault(search, path, NULL, error);
        return;
    }
    gboolean matched = FALSE;
    for (guint i = 0; i < listed->len; i++) {
        if (glob && fnmatch(glob, listed->pdata[i], FNM_PERIOD) != 0)
            continue;
        matched = TRUE;
        enter(search, path, listed->pdata[i], rest);
    }
    if (glob && !matched) /* as in a shell, so that run[1].hipo can be named */
        enter(search, path, glob, rest);
}

static void follow_names(Search *search, const TreePath *path, const char *const *names)
{
    const char *name = *names;
    if (cancel_is_requested(search->context->caller.cancel))
        return;
    if (!name && !tree_is_directory(path->kind))
        add_file(search, path);
    else if (!name && search->globs)
        enter_listed(search, path, NULL, names);
    else if (!name)
        note_fault(search, path, NULL, &(GError){TREE_REFUSAL, EISDIR, ""});
    else if (!*name || g_str_equal(name, "."))
        follow_names(search, path, names + 1);
    else if (g_str_equal(name, ".."))
        follow_names(search, path->parent ? path->parent : path, names + 1);
    else if (search->globs && strpbrk(name, "*?[\\"))
        enter_listed(search, path, name, names + 1);
    else
        enter(search, path, name, names + 1);
}

/* To enter some selections takes a pass, which should keep the columns behind them. The same names
 * without those selections show which these are. */
static GPtrArray *without_passes(char **names)
{
    GPtrArray *kept = g_ptr_array_new();
    for (; *names; names++) {
        const Unlisted *unlisted = unlisted_recall(*names, UNLISTED_IN_DATASET);
        if (!unlisted || !unlisted->takes_a_pass)
            g_ptr_array_add(kept, *names);
    }
    g_ptr_array_add(kept, NULL);
    return kept;
}

static void preview(Context *context, const char *const *texts, gboolean globs)
{
    Search search = {context, globs};
    for (; *texts; texts++) {
        g_auto(GStrv) names = g_strsplit(*texts, "/", -1);
        g_autoptr(GPtrArray) kept = without_passes(names);
        if (kept->len <= g_strv_length(names))
            follow_names(&search, tree_root(context->tree), (const char *const *)kept->pdata);
    }
    count_previewed(&search);
    g_free(search.hint);
}

static gboolean find(Search *search, const char *text)
{
    guint before = search->matches->len;
    g_auto(GStrv) names = g_strsplit(text, "/", -1);
    follow_names(search, tree_root(search->context->tree), (const char *const *)names);
    g_autofree char *hint = search->hint;
    if (search->matches->len > before || search->has_faults)
        return search->matches->len > before;

    const char *example = tree_root(search->context->tree)->kind == TREE_FOLDER
                              ? "a path is like @all/REC_Particle/px.npy"
                              : "a path is like REC_Particle/px.npy";
    g_autoptr(GError) error = NULL;
    status_fail(&error, STATUS_NO_PATH, "%s %s; %s", text,
                search->globs ? "matches nothing" : "is not in the tree", hint ? hint : example);
    context_report(search->context, text, error);
    return FALSE;
}

GPtrArray *matches_find(Context *context, const char *const *texts, gboolean globs)
{
    preview(context, texts, globs);
    g_autoptr(GPtrArray) matches = g_ptr_array_new_with_free_func(match_free);
    for (; *texts; texts++)
        if (!find(&(Search){context, globs, matches}, *texts))
            return NULL;
    return g_steal_pointer(&matches);
}
