/* A directory's files as one dataset. They are opened several at a time. */
#include <errno.h>

#include "engine/catalog/catalog_private.h"
#include "engine/dataset/union.h"
#include "hipo/error.h"
#include "source/inventory.h"

/* It is counted, since a helper may come when all is done. Such a one touches the last four only.
 */
typedef struct {
    Catalog *catalog;
    const char *path;
    CatalogKind kind;
    Cancel *cancel;
    gint64 as_of;
    GPtrArray *directories; /* as in an Inventory */
    GPtrArray *entries;     /* its files */
    GArray *members;        /* one for each entry, filled by the thread that takes its index */
    GError **errors;        /* likewise */

    GMutex lock; /* guards the rest */
    GCond opened;
    guint left; /* entries that nobody has taken; 0 after a failure */
    guint busy;
} Chain;

static gboolean can_be_left_out(const Chain *chain, const GError *error)
{
    return chain->catalog->tools->salvage &&
           (hipo_error_is_damage(error) || g_error_matches(error, SOURCE_ERROR, ENOENT) ||
            g_error_matches(error, SOURCE_ERROR, ELOOP));
}

static void open_member(Chain *chain, guint index)
{
    const SourceEntry *entry = chain->entries->pdata[index];
    Member *member = &g_array_index(chain->members, Member, index);
    member->path = g_build_path("/", chain->path, entry->name, NULL);
    member->name = g_strdup(entry->name);

    /* What the listing could not examine is examined again, which tells why. */
    const SourceStat *stat = entry->stat.kind == SOURCE_FILE ? &entry->stat : NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(Dataset) single = catalog_listed_file(chain->catalog, member->path, stat,
                                                    chain->as_of, chain->cancel, &error);
    if (single) {
        member->file = file_ref(g_array_index(single->members, Member, 0).file);
        member->version = member->file->stat.version;
    } else if (can_be_left_out(chain, error)) {
        g_autofree char *name = source_describe(chain->catalog->files->source, member->path);
        member->fault = g_strdup(file_cause(name, error));
        member->version = entry->stat.version;
    } else {
        chain->errors[index] = g_steal_pointer(&error);
    }
}

static void open_members(Chain *chain)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&chain->lock);
    while (chain->left > 0) {
        guint index = chain->entries->len - chain->left--;
        chain->busy++;
        g_mutex_unlock(&chain->lock);
        open_member(chain, index);
        cancel_note_progress(chain->cancel);
        g_mutex_lock(&chain->lock);
        chain->busy--;
        if (chain->errors[index])
            chain->left = 0;
    }
    g_cond_signal(&chain->opened);
}

static void chain_clear(gpointer chain)
{
    g_cond_clear(&((Chain *)chain)->opened);
    g_mutex_clear(&((Chain *)chain)->lock);
}

void chain_help(gpointer chain, G_GNUC_UNUSED gpointer unused)
{
    open_members(chain);
    g_atomic_rc_box_release_full(chain, chain_clear);
}

/* The caller opens files too, so it goes on even if all openers hang in other directories. */
static void share_opening(const Chain *model)
{
    Chain *chain = g_atomic_rc_box_new(Chain);
    *chain = *model;
    GThreadPool *openers = chain->catalog->openers;
    guint n_helpers = openers && g_thread_pool_unprocessed(openers) == 0
                          ? g_thread_pool_get_max_threads(openers)
                          : 0;
    for (guint i = 0; i < n_helpers && i + 1 < model->left; i++)
        g_thread_pool_push(openers, g_atomic_rc_box_acquire(chain), NULL);
    open_members(chain);

    g_mutex_lock(&chain->lock);
    while (chain->busy > 0)
        g_cond_wait(&chain->opened, &chain->lock);
    g_mutex_unlock(&chain->lock);
    g_atomic_rc_box_release_full(chain, chain_clear);
}

/* The error is that of the first bad file. */
static gboolean open_all(Chain *chain, GError **error)
{
    guint count = chain->entries->len;
    g_autofree GError **errors = g_new0(GError *, count + 1);
    chain->errors = errors;
    chain->left = count;
    g_array_set_size(chain->members, count);
    share_opening(chain);

    gboolean ok = TRUE;
    for (guint i = 0; i < count; i++) {
        if (errors[i]) {
            g_propagate_error(ok ? error : NULL, errors[i]);
            ok = FALSE;
        }
    }
    return ok;
}

static gboolean are_same_directories(const GPtrArray *held, const GPtrArray *listed)
{
    gboolean same = held->len == listed->len;
    for (guint i = 0; same && i < held->len; i++)
        same = digest_equal(&((const SourceEntry *)held->pdata[i])->stat.identity,
                            &((const SourceEntry *)listed->pdata[i])->stat.identity);
    return same;
}

static gboolean is_listed_as(const Dataset *held, const Inventory *inventory)
{
    const GPtrArray *entries = inventory->files;
    if (held->members->len != entries->len ||
        !are_same_directories(held->directories, inventory->directories))
        return FALSE;
    for (guint i = 0; i < entries->len; i++) {
        const SourceEntry *entry = entries->pdata[i];
        const Member *member = &g_array_index(held->members, Member, i);
        if (!g_str_equal(entry->name, member->name) ||
            !digest_equal(&entry->stat.version, &member->version))
            return FALSE;
    }
    return TRUE;
}

/* An entry that is no file has no version, so only another try tells whether its fault is the same.
 */
static gboolean has_same_faults(const Dataset *held, const Chain *model, const GPtrArray *entries)
{
    gboolean same = TRUE;
    for (guint i = 0; same && i < entries->len; i++) {
        const Member *member = &g_array_index(held->members, Member, i);
        if (!member->fault || ((SourceEntry *)entries->pdata[i])->stat.kind == SOURCE_FILE)
            continue;
        g_autoptr(GError) error = NULL;
        g_autoptr(Dataset) single =
            catalog_file(model->catalog, member->path, model->cancel, &error);
        g_autofree char *name = source_describe(model->catalog->files->source, member->path);
        same = !single && g_str_equal(file_cause(name, error), member->fault);
    }
    return same;
}

static Dataset *assemble(const Chain *chain)
{
    GArray *omissions = g_array_new(FALSE, FALSE, sizeof(DatasetOmission));
    Dictionary *dictionary =
        union_of(chain->catalog->files->dictionaries, chain->members, omissions);
    Dataset *dataset = dataset_new(chain->catalog->tools, chain->path, g_array_ref(chain->members),
                                   dictionary, omissions);
    dataset->directories = g_ptr_array_ref(chain->directories);
    digest_add_text(&dataset->id, chain->catalog->tools->salvage ? "salvaged chain" : "chain");
    for (guint m = 0; m < chain->members->len; m++) {
        const Member *member = &g_array_index(chain->members, Member, m);
        digest_add_text(&dataset->id, member->name);
        digest_add(&dataset->id, &member->version, sizeof member->version);
        if (member->fault)
            digest_add_text(&dataset->id, member->fault);
        if (member->file) /* a server's listing may lack the time */
            dataset->mtime = later_time(dataset->mtime, member->file->stat.mtime);
    }
    return dataset;
}

static void explain_emptiness(const Chain *chain, const Inventory *inventory)
{
    g_autofree char *location = source_describe(chain->catalog->files->source, chain->path);
    g_autofree char *why = inventory_explain(inventory, chain->catalog->match);
    g_message("%s: %s has no files: %s", location, chain->kind == CATALOG_BELOW ? "@below" : "@all",
              why);
}

static Dataset *make_chain(Chain *chain, const Inventory *inventory, gint64 as_of, GError **error)
{
    if (inventory->files->len == 0)
        explain_emptiness(chain, inventory);
    chain->as_of = as_of;
    chain->directories = inventory->directories;
    chain->entries = inventory->files;
    chain->members = members_new();
    Dataset *dataset = open_all(chain, error) ? assemble(chain) : NULL;
    g_clear_pointer(&chain->members, g_array_unref);
    return dataset;
}

static Dataset *load_chain(gpointer data, Dataset *held, gint64 *as_of, Cancel *cancel,
                           GError **error)
{
    Chain chain = *(Chain *)data;
    g_autoptr(Inventory) inventory =
        inventory_take(chain.catalog->files->source, chain.path, chain.catalog->match,
                       chain.kind == CATALOG_BELOW, cancel, error);
    if (!inventory)
        return NULL;
    if (inventory->faults->len > 0) {
        g_propagate_error(error, g_ptr_array_steal_index(inventory->faults, 0));
        return NULL;
    }
    chain.cancel = cancel;
    gboolean is_held =
        held && is_listed_as(held, inventory) && has_same_faults(held, &chain, inventory->files);
    if (is_held && source_is_remote(chain.catalog->files->source))
        return dataset_ref(held); /* the directory's time would cost a request */

    /* The directory's own time counts too, so that removing a file makes the chain newer. */
    SourceStat directory;
    if (!catalog_stat(chain.catalog, chain.path, &directory, cancel, error))
        return NULL;
    Dataset *dataset = is_held ? dataset_ref(held) : make_chain(&chain, inventory, *as_of, error);
    if (dataset)
        dataset_touch(dataset, later_time(directory.mtime, inventory->mtime));
    return dataset;
}

static Dataset *find_chain(Catalog *catalog, const char *path, CatalogKind kind, Cancel *cancel,
                           GError **error)
{
    g_autofree char *key = catalog_key(path, kind);
    Chain chain = {.catalog = catalog, .path = path, .kind = kind};
    return registry_get(catalog->registry, key, g_get_monotonic_time() - CATALOG_TRUST_US,
                        load_chain, &chain, cancel, error);
}

Dataset *catalog_chain(Catalog *catalog, const char *path, Cancel *cancel, GError **error)
{
    return find_chain(catalog, path, CATALOG_ALL, cancel, error);
}

Dataset *catalog_below(Catalog *catalog, const char *path, Cancel *cancel, GError **error)
{
    return find_chain(catalog, path, CATALOG_BELOW, cancel, error);
}
