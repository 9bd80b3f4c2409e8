/* Hands each call to the part of the tree that its path lies in. */
#include "tree/tree.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "tree/datasets.h"
#include "tree/faults.h"
#include "tree/folders.h"
#include "tree/parts.h"
#include "tree/unlisted.h"

#define MAX_DEPTH 2048

/* Immutable. */
struct Tree {
    Engine *engine;
    TreePath root;
    struct timespec root_mtime;
    Datasets *datasets;
    History *history;
    Faults *faults;
    Journal *journal;
};

Tree *tree_new(Engine *engine, const SourceStat *root, Journal *journal)
{
    Tree *tree = g_new(Tree, 1);
    Faults *faults = faults_new(journal);
    History *history = history_new(engine, faults);
    *tree = (Tree){.engine = engine,
                   .root = {.name = "",
                            .number = 1,
                            .kind = root->kind == SOURCE_FILE ? TREE_FILE : TREE_FOLDER,
                            .version = root->identity},
                   .root_mtime = root->mtime,
                   .datasets = datasets_new(engine, faults, history),
                   .history = history,
                   .faults = faults,
                   .journal = journal};
    if (tree->root.kind == TREE_FOLDER) {
        g_autofree char *location = source_describe(engine_source(engine), "");
        journal_set_top_folder(journal, location);
    }
    return tree;
}

void tree_free(Tree *tree)
{
    faults_free(tree->faults);
    datasets_free(tree->datasets);
    history_free(tree->history);
    g_free(tree);
}

const TreePath *tree_root(const Tree *tree)
{
    return &tree->root;
}

struct timespec tree_root_mtime(Tree *tree, const Caller *caller)
{
    SourceStat stat;
    Source *source = engine_source(tree->engine);
    return !source_is_remote(source) && source_stat(source, "", &stat, caller->cancel, NULL)
               ? stat.mtime
               : tree->root_mtime;
}

gboolean tree_look_up(Tree *tree, const Caller *caller, const TreePath *parent, const char *name,
                      Finding *finding, GError **error)
{
    if (parent->depth >= MAX_DEPTH)
        return tree_refuse(error, ENAMETOOLONG);
    if (!tree_is_directory(parent->kind))
        return tree_refuse(error, ENOTDIR);
    if (parent->kind != TREE_FOLDER)
        return datasets_look_up(tree->datasets, caller, parent, name, finding, error);
    g_autoptr(GError) failure = NULL;
    if (folder_look_up(tree->engine, caller, parent, name, finding, &failure))
        return TRUE;
    TreePath path = tree_path_child(parent, name, &(Finding){TREE_FILE});
    if (faults_errno(failure) == ENOENT)
        history_note_missing(tree->history, caller, &path);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* Frees the last name, and returns the rest. */
static TreePath *go_up(TreePath *path)
{
    TreePath *parent = (TreePath *)path->parent;
    g_free(path->name);
    g_free(path);
    return parent;
}

void tree_path_free(TreePath *path)
{
    while (path)
        path = go_up(path);
}

static TreePath *copy_last(const TreePath *path)
{
    TreePath *copy = g_memdup2(path, sizeof *path);
    copy->name = g_strdup(path->name);
    return copy;
}

TreePath *tree_resolve(Tree *tree, const Caller *caller, const char *text, GError **error)
{
    g_auto(GStrv) names = g_strsplit(text, "/", -1);
    g_autoptr(TreePath) path = copy_last(&tree->root);
    for (char **name = names; *name; name++) {
        Finding finding;
        if (g_str_equal(*name, "..")) {
            path = path->parent ? go_up(path) : path;
        } else if (**name && !g_str_equal(*name, ".")) {
            if (!tree_look_up(tree, caller, path, *name, &finding, error))
                return NULL;
            TreePath child = tree_path_child(path, *name, &finding);
            path = copy_last(&child);
        }
    }
    return g_steal_pointer(&path);
}

static void list_made_up(const Names *names, const char *usual, TreeListFunc add, gpointer data)
{
    g_autoptr(GString) name = g_string_new(usual);
    while (names_find(names, name->str))
        g_string_prepend_c(name, '_');
    add(data, name->str, FALSE);
}

gboolean tree_list(Tree *tree, const Caller *caller, const TreePath *path, TreeListFunc add,
                   gpointer data, GError **error)
{
    if (!tree_is_directory(path->kind))
        return tree_refuse(error, ENOTDIR);
    if (path->kind == TREE_FOLDER) {
        g_autoptr(GPtrArray) entries = folder_list(tree->engine, caller, path, error);
        for (guint i = 0; entries && i < entries->len; i++)
            add(data, ((SourceEntry *)entries->pdata[i])->name, TRUE);
        return entries != NULL;
    }

    g_auto(Target) target = {0};
    if (!datasets_follow(tree->datasets, caller, path, &target, error))
        return FALSE;
    if (path->kind == TREE_PARTS) {
        history_note_served(tree->history, caller->user.uid, target.trail);
        parts_list(target.spec.dataset, add, data);
        return TRUE;
    }
    g_autoptr(Names) names = datasets_names(tree->datasets, &target);
    for (guint i = 0; i < names_count(names); i++) {
        const Name *name = names_at(names, i);
        if (name->listed)
            add(data, name->name, name->is_bank);
    }
    /* README.txt tells of the other made-up names. Dask and TChain glob by listing. */
    if (path->kind == TREE_FILE) {
        list_made_up(names, "README.txt", add, data);
    } else if (path->parent->kind == TREE_PARTS) {
        list_made_up(names, "events.parquet", add, data);
        list_made_up(names, "events.root", add, data);
    }
    return TRUE;
}

static gboolean check_view(const TreePath *path, GError **error)
{
    return path->kind == TREE_VIEW ||
           tree_refuse(error, tree_is_directory(path->kind) ? EISDIR : EINVAL);
}

gboolean tree_specify(Tree *tree, const Caller *caller, const TreePath *path, ViewSpec *spec,
                      GError **error)
{
    g_auto(Target) target = {0};
    if (!check_view(path, error) || !datasets_follow(tree->datasets, caller, path, &target, error))
        return FALSE;
    if (!history_is_unchanged(tree->history, target.trail)) {
        g_set_error(error, SOURCE_ERROR, ESTALE, "%s: it has changed meanwhile",
                    dataset_location(target.spec.dataset));
        return FALSE;
    }
    *spec = target.spec;
    dataset_ref(spec->dataset);
    return TRUE;
}

gboolean tree_measure(Tree *tree, const Caller *caller, const TreePath *path, Finding *finding,
                      GError **error)
{
    g_auto(Target) target = {0};
    return check_view(path, error) &&
           datasets_measure(tree->datasets, caller, path, &target, finding, error);
}

View *tree_open(Tree *tree, const Caller *caller, const TreePath *path, Finding *finding,
                GError **error)
{
    g_auto(Target) target = {0};
    if (!check_view(path, error) ||
        !datasets_measure(tree->datasets, caller, path, &target, finding, error))
        return NULL;
    View *view = view_open(&target.spec, caller->cancel, error);
    if (!view)
        return NULL;
    history_note_served(tree->history, caller->user.uid, target.trail);
    history_note_shape(tree->history, path, &target.spec);
    return view;
}

/* Or NULL. */
static const Unlisted *unlisted_view(const TreePath *path)
{
    if (path->kind != TREE_VIEW || path->parent->kind == TREE_BANK)
        return NULL;
    return unlisted_recall(path->name, UNLISTED_IN_DATASET);
}

gboolean tree_is_direct(const TreePath *path)
{
    const Unlisted *unlisted = unlisted_view(path);
    return unlisted ? unlisted->is_direct : path->kind == TREE_REPORT;
}

gboolean tree_has_gaps(const TreePath *path)
{
    const Unlisted *unlisted = unlisted_view(path);
    return unlisted && unlisted->format == VIEW_STREAM_ROOT;
}

GBytes *tree_render(Tree *tree, const Caller *caller, const TreePath *path, guint64 inodes)
{
    const Unlisted *unlisted =
        unlisted_recall(path->name, UNLISTED_IN_ROOT | UNLISTED_IN_FOLDER | UNLISTED_IN_DATASET);
    return unlisted->render(&(UnlistedUse){tree->engine, caller,
                                           unlisted_argument(unlisted, path->name),
                                           .inodes = inodes, .journal = tree->journal});
}

gboolean tree_check_access(Tree *tree, const Caller *caller, const TreePath *path, int mask,
                           GError **error)
{
    if (mask & W_OK)
        return tree_refuse(error, EROFS);
    if (mask & X_OK && !tree_is_directory(path->kind))
        return tree_refuse(error, EACCES);
    if (!caller->is_guest || mask == F_OK || path->kind == TREE_REPORT)
        return TRUE;
    if (path->kind > TREE_FILE) {
        g_auto(Target) target = {0};
        return datasets_follow(tree->datasets, caller, path, &target, error);
    }

    Source *source = engine_source(tree->engine);
    g_autofree char *text = tree_path_text(path, NULL);
    if (path->kind == TREE_FILE)
        return caller_check_right(caller, source, text, SOURCE_READ, error);
    return (!(mask & R_OK) || caller_check_right(caller, source, text, SOURCE_READ, error)) &&
           (!(mask & X_OK) || caller_check_right(caller, source, text, SOURCE_SEARCH, error));
}

int tree_errno(const GError *error)
{
    return faults_errno(error);
}

void tree_report(Tree *tree, const Caller *caller, const TreePath *path, const GError *error,
                 gboolean is_answer)
{
    faults_report(tree->faults, caller->user.uid, path, error, is_answer);
}

int tree_excuse(Tree *tree, const Caller *caller, const TreePath *path, const GError *error)
{
    int code = faults_errno(error);
    if (!faults_is_failure(code) || cancel_is_requested(caller->cancel) ||
        g_error_matches(error, TREE_REFUSAL, ESTALE)) /* which only asks for a new lookup */
        return 0;
    tree_report(tree, caller, path, error, TRUE);
    return code;
}

TreeKind tree_guess_kind(Tree *tree, const TreePath *parent, const char *name)
{
    if (parent->kind == TREE_BANK || g_str_equal(name, "info.json") ||
        g_str_equal(name, "banks.txt"))
        return TREE_VIEW;
    const Unlisted *unlisted = unlisted_recall(name, UNLISTED_IN_FOLDER | UNLISTED_IN_DATASET);
    if (unlisted)
        return tree_is_directory(unlisted->kind) ? unlisted->kind : TREE_VIEW;
    if (parent->kind == TREE_FOLDER)
        return strchr(name, '.') && catalog_admits(engine_catalog(tree->engine), name)
                   ? TREE_FILE
                   : TREE_FOLDER;
    return *name == '@' || parent->kind == TREE_PARTS ? TREE_DATASET : TREE_BANK;
}

const char *const *tree_guess_listing(const TreePath *path)
{
    static const char *const in_parts[] = {"000000", NULL};
    static const char *const in_part[] = {"events.parquet", "events.root", NULL};
    if (path->kind == TREE_PARTS)
        return in_parts;
    return path->parent && path->parent->kind == TREE_PARTS ? in_part : NULL;
}
