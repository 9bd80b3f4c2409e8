/* Hands each call to the leaf that its path leads into, and answers for the directories between.
 *
 * A leaf has its own source's version, so the disk cache knows it however it was named. A
 * directory between leaves has the rights of the local directory that it stands for. */
#include "source/location/several.h"

#include <errno.h>
#include <string.h>

#include "base/threads.h"
#include "source/backend.h"
#include "source/local/local.h"
#include "source/location/branches.h"
#include "source/location/given.h"

#define MAX_REMOTE_STATS 16 /* at once */

/* No field changes once it is made. */
typedef struct {
    Source source;
    SourceBackend backend;
    Branches *branches;
    char *name;
    struct timespec mtime;
    GThreadPool *pool; /* runs Probe; NULL without URLs */
} Several;

/* The stats of many branches. */
typedef struct {
    gboolean is_strict; /* any failure ends it, and not only one that all leaves would share */
    Cancel *cancel;

    GMutex lock; /* guards the rest */
    GCond done;
    guint running;
    const Branch *failed; /* the first in the order given */
    GError *error;
} Sweep;

typedef struct {
    Sweep *sweep;
    const Branch *leaf;
    SourceStat *stat;
} Probe;

/* Where a path leads: into a leaf, or to a directory, or nowhere below one. */
typedef struct {
    const Branch *branch;
    const char *rest;
    char *inner; /* the path in the branch's source */
} Target;

static void target_clear(Target *target)
{
    g_free(target->inner);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)

static Target find(const Source *source, const char *path)
{
    Target target = {0};
    target.branch = branches_find(((const Several *)source)->branches, path, &target.rest);
    target.inner = g_build_path("/", target.branch->inner, target.rest, NULL);
    return target;
}

static void several_free(Source *source)
{
    Several *several = (Several *)source;
    g_clear_pointer(&several->pool, threads_finish);
    branches_free(several->branches);
    g_free(several->name);
    g_free(several);
}

static char *several_describe(const Source *source, const char *path)
{
    if (!*path)
        return g_strdup(((const Several *)source)->name);
    g_auto(Target) target = find(source, path);
    return target.branch->source ? source_describe(target.branch->source, target.inner)
                                 : g_steal_pointer(&target.inner);
}

static SourceStat stat_of_directory(const Several *several, const Branch *directory)
{
    SourceStat stat = {.kind = SOURCE_DIRECTORY, .mtime = several->mtime};
    digest_add_text(&stat.identity, directory->whole);
    stat.version = stat.identity;
    return stat;
}

/* A leaf counts as HIPO whatever its name, so this backend itself hides other files. */
static gboolean several_stat(Source *source, const char *path, SourceStat *stat, Cancel *cancel,
                             GError **error)
{
    g_auto(Target) target = find(source, path);
    if (target.branch->children) {
        *stat = stat_of_directory((Several *)source, target.branch);
        return !*target.rest || source_fail(error, ENOENT);
    }
    gboolean is_listed = !*target.rest || source_takes_for_hipo(target.branch->source, target.rest);
    stat->is_dangling = FALSE;
    if (source_stat(target.branch->source, target.inner, stat, cancel, error))
        return is_listed || stat->kind == SOURCE_DIRECTORY || source_fail(error, ENOENT);
    stat->is_dangling = !*target.rest || (is_listed && stat->is_dangling);
    return FALSE;
}

/* Whether the leaf is still worth a stat. Getting this far is progress. */
static gboolean sweep_reaches(Sweep *sweep, const Branch *leaf)
{
    cancel_note_progress(sweep->cancel);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sweep->lock);
    return !cancel_is_requested(sweep->cancel) &&
           (!sweep->failed || leaf->index < sweep->failed->index);
}

/* Takes the error. A server that fails costs seconds for each leaf. */
static void sweep_note(Sweep *sweep, const Branch *leaf, GError *error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sweep->lock);
    gboolean is_shared =
        source_error_is_general(error) || (error->code == EIO && source_is_remote(leaf->source));
    if ((sweep->is_strict || is_shared) && (!sweep->failed || leaf->index < sweep->failed->index)) {
        g_clear_error(&sweep->error);
        sweep->error = g_steal_pointer(&error);
        sweep->failed = leaf;
    }
    g_clear_error(&error);
}

static void run_probe(gpointer data, gpointer unused G_GNUC_UNUSED)
{
    g_autofree Probe *probe = data;
    Sweep *sweep = probe->sweep;
    SourceStat stat = {.kind = SOURCE_OTHER};
    GError *error = NULL;
    if (sweep_reaches(sweep, probe->leaf) &&
        !source_stat(probe->leaf->source, "", &stat, sweep->cancel, &error))
        sweep_note(sweep, probe->leaf, error);
    else
        *probe->stat = stat;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sweep->lock);
    if (--sweep->running == 0)
        g_cond_signal(&sweep->done);
}

static void examine(Several *several, Sweep *sweep, LocalCursor *cursor, const Branch *branch,
                    SourceStat *stat)
{
    GError *error = NULL;
    if (branch->children) {
        *stat = stat_of_directory(several, branch);
    } else if (source_is_remote(branch->source)) {
        g_mutex_lock(&sweep->lock);
        sweep->running++;
        g_mutex_unlock(&sweep->lock);
        g_thread_pool_push(several->pool, g_memdup2(&(Probe){sweep, branch, stat}, sizeof(Probe)),
                           NULL);
    } else if (sweep_reaches(sweep, branch) &&
               !local_cursor_stat(cursor, branch->inner, stat, &error)) {
        sweep_note(sweep, branch, error);
    }
}

/* Fills the stat of each branch's entry. The sweep needs only its first two fields set. */
static gboolean examine_all(Several *several, Sweep *sweep, const GPtrArray *chosen,
                            GPtrArray *entries, GError **error)
{
    g_autoptr(LocalCursor) cursor = local_cursor_new(several->branches->local);
    g_mutex_init(&sweep->lock);
    g_cond_init(&sweep->done);
    for (guint i = 0; i < chosen->len; i++)
        examine(several, sweep, cursor, chosen->pdata[i],
                &((SourceEntry *)entries->pdata[i])->stat);
    g_mutex_lock(&sweep->lock);
    while (sweep->running > 0)
        g_cond_wait(&sweep->done, &sweep->lock);
    g_mutex_unlock(&sweep->lock);
    g_cond_clear(&sweep->done);
    g_mutex_clear(&sweep->lock);

    if (!sweep->failed)
        return !cancel_is_requested(sweep->cancel) || source_fail(error, EINTR);
    g_autofree char *location = source_describe(sweep->failed->source, sweep->failed->inner);
    g_propagate_prefixed_error(error, sweep->error, "%s: ", location);
    return FALSE;
}

static GPtrArray *list_directory(Several *several, const Branch *directory, gboolean stat_files,
                                 Cancel *cancel, GError **error)
{
    g_autoptr(GPtrArray) entries = source_listing_new();
    Digest identity = stat_of_directory(several, directory).identity;
    gsize skipped = *directory->path ? strlen(directory->path) + 1 : 0;
    for (guint i = 0; i < directory->children->len; i++) {
        const Branch *child = directory->children->pdata[i];
        SourceEntry *entry = source_listing_add(entries, child->path + skipped);
        entry->directory = identity;
        if (child->children)
            entry->stat = stat_of_directory(several, child);
    }
    if (stat_files &&
        !examine_all(several, &(Sweep){.cancel = cancel}, directory->children, entries, error))
        return NULL;
    return g_steal_pointer(&entries);
}

static GPtrArray *several_list(Source *source, const char *path, gboolean stat_files,
                               Cancel *cancel, GError **error)
{
    g_auto(Target) target = find(source, path);
    if (!target.branch->children)
        return source_list(target.branch->source, target.inner, stat_files, cancel, error);
    if (!*target.rest)
        return list_directory((Several *)source, target.branch, stat_files, cancel, error);
    source_fail(error, ENOENT);
    return NULL;
}

static GPtrArray *list_leaves(Several *several, Sweep *sweep, GError **error)
{
    const GPtrArray *leaves = several->branches->leaves;
    g_autoptr(GPtrArray) entries = source_listing_new();
    for (guint i = 0; i < leaves->len; i++)
        source_listing_add(entries, ((const Branch *)leaves->pdata[i])->path);
    return examine_all(several, sweep, leaves, entries, error) ? g_steal_pointer(&entries) : NULL;
}

static GPtrArray *several_list_given(Source *source, Cancel *cancel, GError **error)
{
    return list_leaves((Several *)source, &(Sweep){.cancel = cancel}, error);
}

static gboolean several_read(Source *source, const char *path, const SourceStat *stat,
                             guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                             GError **error)
{
    g_auto(Target) target = find(source, path);
    if (target.branch->children)
        return source_fail(error, *target.rest ? ENOENT : EISDIR);
    return source_read_unconfirmed(target.branch->source, target.inner, stat, position, length,
                                   bytes, cancel, error);
}

static gboolean several_confirm(Source *source, const char *path, const SourceStat *stat,
                                Cancel *cancel, GError **error)
{
    g_auto(Target) target = find(source, path);
    return target.branch->children ||
           source_confirm(target.branch->source, target.inner, stat, cancel, error);
}

static void several_advise(Source *source, const char *path, const SourceStat *stat,
                           guint64 position, gsize length)
{
    g_auto(Target) target = find(source, path);
    if (!target.branch->children)
        source_advise(target.branch->source, target.inner, stat, position, length);
}

static void several_tidy(Source *source)
{
    const Branches *branches = ((Several *)source)->branches;
    source_tidy(branches->local);
    GHashTableIter lenders;
    g_hash_table_iter_init(&lenders, branches->lenders);
    for (gpointer lender = NULL; g_hash_table_iter_next(&lenders, NULL, &lender);)
        source_tidy(lender);
}

static gboolean several_check_right(Source *source, const char *path, const Digest *version,
                                    const SourceUser *user, SourceRight right, GError **error)
{
    g_auto(Target) target = find(source, path);
    const Branch *branch = target.branch;
    if (!branch->children)
        return source_check_right(branch->source, target.inner, version, user, right, error);
    /* Its entries come from the list, so there is no version that could have been swapped. */
    return !branch->source || source_check_right(branch->source, branch->inner, NULL, user,
                                                 *target.rest ? SOURCE_SEARCH : right, error);
}

/* Links may lead to one file on purpose, as they may in a directory. */
static void warn_of_links(const Several *several, const GArray *givens, const GPtrArray *entries)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(digest_hash, digest_equal);
    for (guint i = 0; i < entries->len; i++) {
        SourceEntry *entry = entries->pdata[i];
        const SourceEntry *earlier = g_hash_table_lookup(seen, &entry->stat.version);
        if (!earlier && entry->stat.kind == SOURCE_FILE)
            g_hash_table_insert(seen, &entry->stat.version, entry);
        if (!earlier)
            continue;
        g_autofree char *prefix = given_prefix(&g_array_index(givens, Given, i));
        g_autofree char *location = several_describe(&several->source, entry->name);
        g_autofree char *other = several_describe(&several->source, earlier->name);
        g_warning("%s%s is the same file as %s, so @all has its events twice", prefix, location,
                  other);
        return;
    }
}

static gboolean check_leaves(Several *several, const GArray *givens, GError **error)
{
    Sweep sweep = {.is_strict = TRUE};
    g_autoptr(GPtrArray) entries = list_leaves(several, &sweep, error);
    if (!entries)
        return given_blame(givens, sweep.failed->index, error);
    for (guint i = 0; i < entries->len; i++) {
        const SourceEntry *entry = entries->pdata[i];
        if (entry->stat.kind != SOURCE_OTHER)
            continue;
        g_autofree char *location = several_describe(&several->source, entry->name);
        g_set_error(error, SOURCE_ERROR, EINVAL, "%s is neither a file nor a directory", location);
        return given_blame(givens, i, error);
    }
    warn_of_links(several, givens, entries);
    return TRUE;
}

static char *name_after_leaves(const Branches *branches)
{
    const Branch *first = branches->leaves->pdata[0];
    g_autofree char *location = source_describe(first->source, first->inner);
    return g_strdup_printf("%s and %u more", location, branches->leaves->len - 1);
}

/* When the choice of sources last changed. A list that is a file says so itself. Otherwise a glob
 * has made the choice, from the directories above the leaves. */
static struct timespec time_of_choice(const Branches *branches, const GArray *givens)
{
    struct timespec time = {0};
    gboolean has_glob = FALSE;
    for (guint i = 0; i < givens->len; i++) {
        const char *list = g_array_index(givens, Given, i).list;
        if (i > 0 && list == g_array_index(givens, Given, i - 1).list)
            continue;
        g_autoptr(Source) file = list ? local_backend_new(list, &(SourceOptions){0}, NULL) : NULL;
        SourceStat stat;
        if (file && source_stat(file, "", &stat, NULL, NULL) && stat.kind == SOURCE_FILE)
            time = later_time(time, stat.mtime);
        else
            has_glob = TRUE;
    }
    for (guint i = 0; has_glob && i < branches->directories->len; i++) {
        const Branch *directory = branches->directories->pdata[i];
        SourceStat stat;
        if (directory->source &&
            source_stat(directory->source, directory->inner, &stat, NULL, NULL))
            time = later_time(time, stat.mtime);
    }
    return time;
}

static gboolean start_pool(Several *several, guint io_depth, GError **error)
{
    guint threads = MIN(several->branches->remotes->len, MIN(io_depth, MAX_REMOTE_STATS));
    return threads == 0 || (several->pool = threads_start(threads, run_probe, NULL, error));
}

Source *several_backend_new(const GArray *givens, const char *name, const SourceOptions *options,
                            GError **error)
{
    static const char *const any_name[] = {"*", NULL};
    Branches *branches = branches_new(givens, options, error);
    if (!branches)
        return NULL;
    Several *several = g_new(Several, 1);
    *several = (Several){
        .source = {&several->backend, any_name, branches->size},
        .backend =
            {
                .is_remote = branches->remotes->len > 0,
                .free = several_free,
                .describe = several_describe,
                .stat = several_stat,
                .list = several_list,
                .read = several_read,
                .confirm = several_confirm,
                .advise = several_advise,
                .tidy = several_tidy,
                .check_right = several_check_right,
                .list_given = several_list_given,
            },
        .branches = branches,
        .name = name ? g_strdup(name) : name_after_leaves(branches),
        .mtime = time_of_choice(branches, givens),
    };
    g_autoptr(Source) source = &several->source;
    if (!start_pool(several, options->io_depth, error) || !check_leaves(several, givens, error))
        return NULL;
    return g_steal_pointer(&source);
}
