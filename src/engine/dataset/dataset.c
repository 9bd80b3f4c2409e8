/* A dataset's life, and what may be asked of it without reading a record. */
#include "engine/dataset/dataset_private.h"

#include <errno.h>

#include "engine/dataset/loop.h"

#define DATASET_OVERHEAD 1024
#define BYTES_PER_MEMBER 256

typedef struct {
    gpointer value;
    GDestroyNotify free_value;
} Memo;

static void memo_free(gpointer pointer)
{
    Memo *memo = pointer;
    memo->free_value(memo->value);
    g_free(memo);
}

gsize dataset_base_size(const GArray *members)
{
    return DATASET_OVERHEAD + (gsize)members->len * BYTES_PER_MEMBER;
}

Dataset *dataset_new(const DatasetTools *tools, const char *path, GArray *members,
                     Dictionary *dictionary, GArray *omissions)
{
    Dataset *dataset = g_new(Dataset, 1);
    *dataset = (Dataset){.references = 1,
                         .tools = tools,
                         .path = g_strdup(path),
                         .location = source_describe(tools->source, path),
                         .dictionary = dictionary,
                         .members = members,
                         .omissions = omissions,
                         .memos = g_hash_table_new_full(NULL, NULL, NULL, memo_free),
                         .size = dataset_base_size(members)};
    g_mutex_init(&dataset->lock);
    metadata_charge(tools->metadata, (gssize)dataset->size);
    return dataset;
}

Dataset *dataset_derive(Dataset *parent, const Digest *id, Choice choice, Dictionary *dictionary)
{
    Dataset *dataset =
        dataset_new(parent->tools, parent->path, g_array_ref(parent->members), dictionary,
                    parent->omissions ? g_array_ref(parent->omissions) : NULL);
    dataset->id = *id;
    dataset->mtime = dataset_mtime(parent);
    dataset->parent = dataset_ref(parent);
    dataset->choice = choice;
    dataset->cut = parent->cut;
    dataset->part = parent->part;
    if (choice.condition) {
        dataset->size += condition_size(choice.condition);
        metadata_charge(dataset->tools->metadata, (gssize)condition_size(choice.condition));
    }
    dataset->is_declared = parent->is_declared && dictionary == parent->dictionary;
    return dataset;
}

gboolean dataset_can_afford(const Dataset *dataset, gsize bytes, GError **error)
{
    Metadata *metadata = dataset->tools->metadata;
    if (dataset->parent ? metadata_can_afford(metadata, bytes, error)
                        : metadata_can_open(metadata, bytes, error))
        return TRUE;
    g_prefix_error(error, "%s: ", dataset->location);
    return FALSE;
}

Dataset *dataset_root(Dataset *dataset)
{
    while (dataset->parent)
        dataset = dataset->parent;
    return dataset;
}

Dataset *dataset_ref(Dataset *dataset)
{
    g_atomic_int_inc(&dataset->references);
    return dataset;
}

void dataset_unref(Dataset *dataset)
{
    while (dataset && g_atomic_int_dec_and_test(&dataset->references)) {
        Dataset *parent = dataset->parent;
        metadata_charge(dataset->tools->metadata, -(gssize)dataset->size);
        g_hash_table_unref(dataset->memos);
        g_clear_pointer(&dataset->list, slices_free);
        g_clear_pointer(&dataset->choice.condition, condition_unref);
        g_clear_pointer(&dataset->choice.picks, picks_free);
        g_clear_pointer(&dataset->omissions, g_array_unref);
        g_clear_pointer(&dataset->directories, g_ptr_array_unref);
        g_array_unref(dataset->members);
        dictionary_unref(dataset->dictionary);
        g_mutex_clear(&dataset->lock);
        g_free(dataset->location);
        g_free(dataset->path);
        g_free(dataset);
        dataset = parent;
    }
}

Cache *dataset_cache(const Dataset *dataset)
{
    return dataset->tools->scanner->cache;
}

Workers *dataset_workers(const Dataset *dataset)
{
    return dataset->tools->workers;
}

const Digest *dataset_id(const Dataset *dataset)
{
    return &dataset->id;
}

const char *dataset_location(const Dataset *dataset)
{
    return dataset->location;
}

struct timespec dataset_mtime(Dataset *dataset)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dataset->lock);
    return dataset->mtime;
}

void dataset_touch(Dataset *dataset, struct timespec mtime)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dataset->lock);
    dataset->mtime = later_time(dataset->mtime, mtime);
}

const HipoDictionary *dataset_dictionary(const Dataset *dataset)
{
    return dataset->dictionary->banks;
}

const Digest *dataset_dictionary_id(const Dataset *dataset)
{
    return &dataset->dictionary->id;
}

gboolean dataset_is_declared(const Dataset *dataset)
{
    return dataset->is_declared;
}

static void declare_all(Request *request)
{
    const HipoDictionary *banks = request->dictionary->banks;
    for (guint i = 0; i < hipo_dictionary_count(banks); i++)
        if (!bank_is_made_up(hipo_dictionary_at(banks, i)))
            column_set_add_bank(request->declared, hipo_dictionary_at(banks, i));
    column_set_add(request->declared, hipo_events_schema(), part_of_column(HIPO_EVENTS_TAG));
}

Request *dataset_request(Dataset *dataset, uid_t user)
{
    Request *request =
        request_new(dataset->dictionary, dataset->is_declared ? BREADTH_DECLARED : BREADTH_USUAL);
    if (dataset->is_declared)
        declare_all(request);
    else
        habits_apply(dataset->tools->habits, user, request);
    if (dataset->part)
        loop_enter(dataset, request);
    return request;
}

gpointer dataset_recall(Dataset *dataset, gconstpointer key)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dataset->lock);
    const Memo *memo = g_hash_table_lookup(dataset->memos, key);
    return memo ? memo->value : NULL;
}

gpointer dataset_remember(Dataset *dataset, gconstpointer key, gpointer value, gsize size,
                          GDestroyNotify free_value)
{
    g_mutex_lock(&dataset->lock);
    const Memo *memo = g_hash_table_lookup(dataset->memos, key);
    if (!memo) {
        g_hash_table_insert(dataset->memos, (gpointer)key,
                            g_memdup2(&(Memo){value, free_value}, sizeof(Memo)));
        dataset->size += size;
    }
    g_mutex_unlock(&dataset->lock);
    if (memo) {
        free_value(value);
        return memo->value;
    }
    metadata_charge(dataset->tools->metadata, (gssize)size);
    return value;
}

static File *file_at(const Dataset *dataset, guint member)
{
    return g_array_index(dataset->members, Member, member).file;
}

gboolean dataset_is_stale(const Dataset *dataset)
{
    for (guint m = dataset_first_member(dataset); m < dataset_end_member(dataset); m++)
        if (file_at(dataset, m) && g_atomic_int_get(&file_at(dataset, m)->stale))
            return TRUE;
    return FALSE;
}

gboolean dataset_check_sound(Dataset *dataset, GError **error)
{
    gboolean damaged = FALSE;
    for (guint m = dataset_first_member(dataset); m < dataset_end_member(dataset); m++) {
        File *file = file_at(dataset, m);
        if (!dataset->tools->salvage && !file_check_end(file, error))
            return FALSE;
        damaged = damaged || (file && file_has_damage(file));
    }
    if (!damaged || !dataset_is_ready(dataset))
        return TRUE;

    const SliceList *list = dataset_slices(dataset, NULL, NULL, error);
    for (gsize i = 0; list && i < list->n_slices; i++)
        if (!file_check_record(slices_file(list, i), list->slices[i].record, error))
            return FALSE;
    return list != NULL;
}

const DatasetSummary *dataset_summary(Dataset *dataset, Cancel *cancel, GError **error)
{
    if (!dataset_check_sound(dataset, error))
        return NULL;
    const SliceList *list = dataset_slices(dataset, NULL, cancel, error);
    return list ? &list->summary : NULL;
}

gboolean dataset_check_right(const Dataset *dataset, const SourceUser *user, GError **error)
{
    for (guint d = 0; dataset->directories && d < dataset->directories->len; d++) {
        const SourceEntry *directory = dataset->directories->pdata[d];
        g_autofree char *path = g_build_path("/", dataset->path, directory->name, NULL);
        if (!source_check_right(dataset->tools->source, path, &directory->stat.identity, user,
                                SOURCE_READ, error)) {
            file_prefix_path(dataset->tools->source, path, error);
            return FALSE;
        }
    }
    for (guint m = 0; m < dataset->members->len; m++) {
        const Member *member = &g_array_index(dataset->members, Member, m);
        g_autoptr(GError) refusal = NULL;
        if (source_check_right(dataset->tools->source, member->path,
                               member->file ? &member->version : NULL, user, SOURCE_READ,
                               &refusal) ||
            (!member->file && refusal->code != EACCES))
            continue;
        file_prefix_path(dataset->tools->source, member->path, &refusal);
        g_propagate_error(error, g_steal_pointer(&refusal));
        return FALSE;
    }
    return TRUE;
}
