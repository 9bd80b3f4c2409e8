/* Following a path through datasets, banks and views. */
#include "tree/datasets.h"

#include <errno.h>

#include "engine/catalog/catalog.h"
#include "tree/hints.h"
#include "tree/memo.h"
#include "tree/parts.h"
#include "tree/unlisted.h"

/* How often a call starts again because the source changed under it. */
#define ATTEMPTS 4

#define NAMES_REMEMBERED 64
#define SIZES_REMEMBERED 1024
#define GRANTS_REMEMBERED 256

/* A guest's right to all files of a chain is dear to judge, so it holds for this long. As with the
 * catalog's checks, one that took long counts as no older than the second figure. */
#define GRANT_TRUST_US (700 * G_TIME_SPAN_MILLISECOND)
#define OLDEST_GRANT_US (200 * G_TIME_SPAN_MILLISECOND)

/* Immutable. */
struct Datasets {
    Engine *engine;
    Faults *faults;
    History *history;
    Memo *names;  /* Names */
    Memo *sizes;  /* guint64 */
    Memo *grants; /* guint64: as of when */
};

Datasets *datasets_new(Engine *engine, Faults *faults, History *history)
{
    Datasets *datasets = g_new(Datasets, 1);
    *datasets = (Datasets){
        engine,
        faults,
        history,
        memo_new(engine, NAMES_REMEMBERED, (MemoRefFunc)names_ref, (GDestroyNotify)names_unref),
        memo_of_numbers(engine, SIZES_REMEMBERED),
        memo_of_numbers(engine, GRANTS_REMEMBERED)};
    return datasets;
}

void datasets_free(Datasets *datasets)
{
    memo_free(datasets->grants);
    memo_free(datasets->sizes);
    memo_free(datasets->names);
    g_free(datasets);
}

void target_clear(Target *target)
{
    g_clear_pointer(&target->spec.dataset, dataset_unref);
    g_clear_pointer(&target->trail, g_array_unref);
    *target = (Target){0};
}

Names *datasets_names(Datasets *datasets, const Target *target)
{
    const HipoDictionary *dictionary = dataset_dictionary(target->spec.dataset);
    Digest key = *dataset_dictionary_id(target->spec.dataset);
    digest_add_number(&key, target->kind == TREE_BANKS);
    if (target->spec.bank)
        digest_add_number(&key, target->bank);
    Names *names = memo_find(datasets->names, &key);
    if (names)
        return names;
    names = target->spec.bank ? names_of_bank(target->spec.bank)
                              : names_of_dataset(dictionary, target->kind == TREE_BANKS);
    memo_add(datasets->names, &key, names, names_size(names));
    return names;
}

static gboolean should_retry(GError **failure, guint attempt)
{
    if (attempt == ATTEMPTS || !g_error_matches(*failure, SOURCE_ERROR, ESTALE))
        return FALSE;
    g_clear_error(failure);
    return TRUE;
}

static Dataset *open_chain(Engine *engine, const Caller *caller, const char *folder,
                           const char *name, GError **error)
{
    const Unlisted *unlisted = unlisted_recall(name, UNLISTED_IN_FOLDER);
    UnlistedUse use = {engine, caller, unlisted_argument(unlisted, name), .folder = folder};
    Dataset *chain = unlisted->make(&use, error);
    /* It is a file of the chain that is missing, and a script must not take the chain for absent.
     */
    if (g_error_matches(*error, SOURCE_ERROR, ENOENT) ||
        g_error_matches(*error, SOURCE_ERROR, ELOOP))
        (*error)->code = EIO;
    return chain;
}

/* Judges the right to the path in the source, or given a dataset, to all that it is made of. */
static gboolean judge(Engine *engine, const Caller *caller, const char *path,
                      const Dataset *dataset, GError **error)
{
    if (!dataset)
        return caller_check_right(caller, engine_source(engine), path, SOURCE_READ, error);
    GData *series = NULL;
    SourceUser user = caller->user;
    user.series = &series;
    gboolean allowed = dataset_check_right(dataset, &user, error);
    g_datalist_clear(&series);
    return allowed;
}

static gboolean check_right(Datasets *datasets, const Caller *caller, const TreePath *top,
                            const char *path, const Dataset *dataset, GError **error)
{
    if (!caller->is_guest || top->kind == TREE_FILE)
        return !caller->is_guest || judge(datasets->engine, caller, path, dataset, error);
    const SourceUser *user = &caller->user;
    Digest key = dataset ? *dataset_id(dataset) : (Digest){0};
    const guint64 numbers[] = {top->number, user->uid, user->gid, (guint64)user->n_groups};
    digest_add(&key, numbers, sizeof numbers);
    if (user->n_groups > 0)
        digest_add(&key, user->groups, user->n_groups * sizeof *user->groups);

    gint64 start = g_get_monotonic_time();
    guint64 as_of = 0;
    if (memo_find_number(datasets->grants, &key, &as_of) && start - (gint64)as_of < GRANT_TRUST_US)
        return TRUE;
    if (!judge(datasets->engine, caller, path, dataset, error))
        return FALSE;
    gint64 oldest = g_get_monotonic_time() - OLDEST_GRANT_US;
    memo_add_number(datasets->grants, &key, MAX(start, oldest));
    return TRUE;
}

/* The rights are judged once more for the very versions that the dataset is made of. */
static Dataset *open_top(Datasets *datasets, const Caller *caller, const TreePath *top,
                         GError **error)
{
    Engine *engine = datasets->engine;
    gboolean is_file = top->kind == TREE_FILE;
    g_autofree char *path = tree_path_text(is_file ? top : top->parent, NULL);
    if (!check_right(datasets, caller, top, path, NULL, error))
        return NULL;
    g_autoptr(Dataset) dataset =
        is_file ? catalog_file(engine_catalog(engine), path, caller->cancel, error)
                : open_chain(engine, caller, path, top->name, error);
    if (!dataset || check_right(datasets, caller, top, path, dataset, error))
        return g_steal_pointer(&dataset);

    catalog_expire(engine_catalog(engine), path);
    if ((*error)->code == EACCES)
        (*error)->domain = TREE_REFUSAL;
    else
        (*error)->code = ESTALE;
    return NULL;
}

static gboolean enter_top(Datasets *datasets, const Caller *caller, const TreePath *top,
                          Target *target, GError **error)
{
    GError *failure = NULL;
    *target = (Target){.kind = top->kind, .spec.user = caller->user.uid};
    for (guint attempt = 1; !(target->spec.dataset = open_top(datasets, caller, top, &failure));
         attempt++) {
        if (!should_retry(&failure, attempt)) {
            if (faults_errno(failure) == ENOENT)
                history_note_missing(datasets->history, caller, top);
            faults_screen(datasets->faults, caller, top, failure);
            g_propagate_error(error, failure);
            return FALSE;
        }
    }
    return TRUE;
}

static void step_to_name(Target *target, const Name *name)
{
    target->kind = name->is_bank ? TREE_BANK : TREE_VIEW;
    target->spec.format = name->format;
    target->spec.column = name->column;
    if (!name->is_bank)
        return;
    target->bank = name->bank;
    target->spec.bank =
        name->bank == NAMES_EVENTS_BANK
            ? hipo_events_schema()
            : hipo_dictionary_at(dataset_dictionary(target->spec.dataset), name->bank);
}

static gboolean step_to_unlisted(Target *target, const Unlisted *unlisted, const UnlistedUse *use,
                                 gboolean enters, GError **error)
{
    target->kind = unlisted->kind;
    target->spec.format = unlisted->format;
    if (unlisted->bank) {
        target->spec.bank = unlisted->bank();
        target->bank = NAMES_EVENTS_BANK - 1; /* which no other bank is */
    }
    if (!unlisted->make || (unlisted->takes_a_pass && !enters))
        return TRUE;
    target->spec.dataset = unlisted->make(use, error);
    dataset_unref(use->dataset);
    return target->spec.dataset != NULL;
}

static gboolean is_taken(gpointer names, const char *name)
{
    return names && names_find(names, name);
}

static UnlistedScope scopes_of(const TreePath *directory)
{
    return (directory->parent ? 0 : UNLISTED_IN_ROOT) |
           (directory->kind <= TREE_DATASET ? UNLISTED_IN_DATASET : 0);
}

static gboolean step_to_part(Engine *engine, const char *name, Target *target, GError **error)
{
    g_autoptr(Dataset) cut = target->spec.dataset;
    target->kind = TREE_DATASET;
    target->spec.dataset = parts_find(engine, cut, name, error);
    return target->spec.dataset != NULL;
}

/* From the target of parent to that of a name in it. */
static gboolean step(Datasets *datasets, const Caller *caller, const TreePath *parent,
                     const char *name, gboolean enters, Target *target, GError **error)
{
    if (target->kind == TREE_PARTS)
        return step_to_part(datasets->engine, name, target, error);
    g_autoptr(Names) names = datasets_names(datasets, target);
    const Name *found = names_find(names, name);
    if (found) {
        step_to_name(target, found);
        return TRUE;
    }

    const Unlisted *unlisted = unlisted_find(name, scopes_of(parent), is_taken, names);
    UnlistedUse use = {datasets->engine, caller,
                       unlisted ? unlisted_argument(unlisted, name) : NULL,
                       .dataset = target->spec.dataset, .names = names};
    if (!unlisted)
        hints_in_dataset(&target->spec, names, name, error);
    gboolean is_found = unlisted && step_to_unlisted(target, unlisted, &use, enters, error);
    if (!enters && unlisted && unlisted->names_banks &&
        (is_found || faults_errno(*error) == ENOENT)) {
        TreePath path = tree_path_child(parent, name, &(Finding){TREE_DATASET});
        history_note_name(datasets->history, caller->user.uid, &path, is_found);
    }
    if (!is_found)
        tree_say_where(error, parent, name);
    return is_found;
}

/* So no selection is older than what it selects from, however long ago it was derived. */
static void note_stop(Target *target, const TreePath *path)
{
    if (path->kind == TREE_BANK || !tree_is_directory(path->kind))
        return;
    target->mtime = later_time(target->mtime, dataset_mtime(target->spec.dataset));
    g_array_append_vals(target->trail, &(Stop){path, dataset_id(target->spec.dataset)->low}, 1);
}

gboolean datasets_follow(Datasets *datasets, const Caller *caller, const TreePath *path,
                         Target *target, GError **error)
{
    g_autoptr(GPtrArray) below = g_ptr_array_new();
    for (; path->parent && path->parent->kind != TREE_FOLDER; path = path->parent)
        g_ptr_array_add(below, (gpointer)path);
    target_clear(target);
    if (!enter_top(datasets, caller, path, target, error))
        return FALSE;
    target->trail = g_array_new(FALSE, FALSE, sizeof(Stop));
    note_stop(target, path);
    for (guint i = below->len; i-- > 0;) {
        path = below->pdata[i];
        if (!step(datasets, caller, path->parent, path->name, TRUE, target, error))
            return FALSE;
        if (target->kind != path->kind)
            return tree_refuse(error, ESTALE);
        note_stop(target, path);
    }
    return TRUE;
}

static Finding finding_of(const Target *target)
{
    return (Finding){TREE_VIEW, .version = *dataset_id(target->spec.dataset),
                     .mtime = target->mtime};
}

static Digest size_key(guint64 number, const ViewSpec *spec)
{
    Digest key = *dataset_id(spec->dataset);
    digest_add_number(&key, number);
    return key;
}

/* It recalls nothing, so that whoever opens a view has the size from the dataset of its bytes. */
static gboolean measure(Memo *sizes, guint64 number, const Target *target, Cancel *cancel,
                        Finding *finding, GError **error)
{
    const ViewSpec *spec = &target->spec;
    *finding = finding_of(target);
    if (!view_size(spec, &finding->size, cancel, error))
        return FALSE;
    Digest key = size_key(number, spec);
    memo_add_number(sizes, &key, finding->size);
    return TRUE;
}

static void look_at_view(Memo *sizes, guint64 number, const Target *target, Cancel *cancel,
                         Finding *finding)
{
    const ViewSpec *spec = &target->spec;
    Digest key = size_key(number, spec);
    gboolean is_sound = dataset_check_sound(spec->dataset, NULL);
    *finding = finding_of(target);
    if ((is_sound && memo_find_number(sizes, &key, &finding->size)) ||
        (view_size_is_known(spec) && measure(sizes, number, target, cancel, finding, NULL)))
        return;
    *finding = finding_of(target);
    finding->needs_pass = TRUE;
    if (!is_sound)
        finding->version = (Digest){0};
}

gboolean datasets_look_up(Datasets *datasets, const Caller *caller, const TreePath *parent,
                          const char *name, Finding *finding, GError **error)
{
    g_auto(Target) target = {0};
    g_autoptr(GError) failure = NULL;
    if (datasets_follow(datasets, caller, parent, &target, &failure)) {
        if (!step(datasets, caller, parent, name, FALSE, &target, error))
            return FALSE;
    } else if (!parent->parent && unlisted_find(name, UNLISTED_IN_ROOT, is_taken, NULL)) {
        target.kind = TREE_REPORT; /* which outlasts the source */
    } else {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }

    if (target.kind == TREE_REPORT)
        *finding = (Finding){TREE_REPORT, .size = unlisted_recall(name, scopes_of(parent))->size};
    else if (target.kind == TREE_VIEW)
        look_at_view(datasets->sizes, tree_path_number(parent, name), &target, caller->cancel,
                     finding);
    else
        *finding = (Finding){target.kind,
                             .mtime = later_time(target.mtime, dataset_mtime(target.spec.dataset))};
    return TRUE;
}

gboolean datasets_measure(Datasets *datasets, const Caller *caller, const TreePath *path,
                          Target *target, Finding *finding, GError **error)
{
    GError *failure = NULL;
    for (guint attempt = 1;
         !datasets_follow(datasets, caller, path, target, &failure) ||
         !measure(datasets->sizes, path->number, target, caller->cancel, finding, &failure);
         attempt++) {
        if (!should_retry(&failure, attempt)) {
            g_propagate_error(error, failure);
            return FALSE;
        }
    }
    return TRUE;
}
