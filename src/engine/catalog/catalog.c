/* Listing directories, and opening single files. */
#include "engine/catalog/catalog_private.h"

#include "source/inventory.h"

typedef struct {
    Catalog *catalog;
    const char *path;
    const SourceStat *stat; /* or NULL, to ask the source */
    gint64 as_of;
} Opening;

gboolean catalog_admits(Catalog *catalog, const char *name)
{
    return inventory_admits(catalog->files->source, catalog->match, name);
}

GPtrArray *catalog_list(Catalog *catalog, const char *path, gboolean stat_files, Cancel *cancel,
                        GError **error)
{
    return inventory_list(catalog->files->source, path, catalog->match, stat_files, cancel, error);
}

gboolean catalog_stat(Catalog *catalog, const char *path, SourceStat *stat, Cancel *cancel,
                      GError **error)
{
    if (source_stat(catalog->files->source, path, stat, cancel, error))
        return TRUE;
    file_prefix_path(catalog->files->source, path, error);
    return FALSE;
}

Dataset *catalog_open(Catalog *catalog, const char *path, const SourceStat *stat, Cancel *cancel,
                      GError **error)
{
    File *file = file_open(catalog->files, path, stat, cancel, error);
    if (!file)
        return NULL;
    GArray *members = members_new();
    Member member = {.path = g_strdup(path),
                     .name = g_path_get_basename(*path ? path : file->name),
                     .version = stat->version,
                     .file = file};
    g_array_append_val(members, member);
    Dataset *dataset =
        dataset_new(catalog->tools, path, members, dictionary_ref(file->dictionary), NULL);
    dataset->id = file->id;
    digest_add_number(&dataset->id, catalog->tools->salvage);
    dataset->mtime = stat->mtime;
    return dataset;
}

static Dataset *load_file(gpointer data, Dataset *held, gint64 *as_of, Cancel *cancel,
                          GError **error)
{
    const Opening *opening = data;
    SourceStat stat;
    if (opening->stat) {
        stat = *opening->stat;
        *as_of = opening->as_of;
    } else if (!catalog_stat(opening->catalog, opening->path, &stat, cancel, error)) {
        return NULL;
    }
    if (held && digest_equal(&g_array_index(held->members, Member, 0).version, &stat.version)) {
        dataset_touch(held, stat.mtime); /* a link may have led elsewhere meanwhile */
        return dataset_ref(held);
    }

    Dataset *dataset = catalog_open(opening->catalog, opening->path, &stat, cancel, error);
    if (dataset)
        file_log_notices(g_array_index(dataset->members, Member, 0).file);
    return dataset;
}

char *catalog_key(const char *path, CatalogKind kind)
{
    return g_strdup_printf("%d:%s", kind, path);
}

Dataset *catalog_listed_file(Catalog *catalog, const char *path, const SourceStat *stat,
                             gint64 as_of, Cancel *cancel, GError **error)
{
    g_autofree char *key = catalog_key(path, CATALOG_FILE);
    Opening opening = {catalog, path, stat, as_of};
    return registry_get(catalog->registry, key, as_of, load_file, &opening, cancel, error);
}

Dataset *catalog_file(Catalog *catalog, const char *path, Cancel *cancel, GError **error)
{
    return catalog_listed_file(catalog, path, NULL, g_get_monotonic_time() - CATALOG_TRUST_US,
                               cancel, error);
}

void catalog_expire(Catalog *catalog, const char *path)
{
    for (CatalogKind kind = 0; kind < N_CATALOG_KINDS; kind++) {
        g_autofree char *key = catalog_key(path, kind);
        registry_expire(catalog->registry, key);
    }
}
