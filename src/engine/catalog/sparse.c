/* Sparse selections by their id. Anybody may name any number, so each must be affordable. */
#include "engine/catalog/sparse.h"

#include "engine/catalog/catalog_private.h"

typedef struct {
    Dataset *parent;
    Digest id;
    Condition *condition;

    Source *source; /* these three without a condition */
    const char *name;
    const SourceStat *stat;
} Sparse;

guint catalog_sparse_depth(const Dataset *dataset)
{
    guint depth = 0;
    for (; dataset; dataset = dataset->parent)
        depth += dataset->choice.condition || dataset->choice.picks;
    return depth;
}

Condition *catalog_condition(const Dataset *dataset, const HipoSchema *bank, gboolean spares_tagged)
{
    return condition_new(dataset->dictionary, bank, spares_tagged);
}

static Dataset *load(gpointer data, G_GNUC_UNUSED Dataset *held, G_GNUC_UNUSED gint64 *as_of,
                     Cancel *cancel, GError **error)
{
    const Sparse *sparse = data;
    Dataset *parent = sparse->parent;
    Metadata *metadata = parent->tools->metadata;
    Choice choice = {.kind = sparse->condition ? CHOICE_CONDITION : CHOICE_PICKS};
    if (!metadata_can_afford(metadata, dataset_base_size(parent->members), error) ||
        (!sparse->condition &&
         !(choice.picks =
               picks_read(sparse->source, sparse->name, sparse->stat, metadata, cancel, error)))) {
        g_prefix_error(error, "%s: ", parent->location);
        return NULL;
    }
    if (sparse->condition)
        choice.condition = condition_ref(sparse->condition);
    Dataset *dataset =
        dataset_derive(parent, &sparse->id, choice, dictionary_ref(parent->dictionary));
    if (sparse->stat)
        dataset_touch(dataset, sparse->stat->mtime);
    return dataset;
}

Dataset *catalog_where(Catalog *catalog, Dataset *parent, Condition *condition, GError **error)
{
    Sparse sparse = {parent, parent->id, condition};
    digest_add_text(&sparse.id, "where");
    condition_digest(condition, 0, &sparse.id);
    return catalog_derived(catalog, parent, &sparse.id, load, &sparse, NULL, error);
}

Dataset *catalog_pick(Catalog *catalog, Dataset *parent, Source *source, const char *name,
                      const SourceStat *stat, Cancel *cancel, GError **error)
{
    Sparse sparse = {parent, parent->id, NULL, source, name, stat};
    digest_add_text(&sparse.id, "pick");
    digest_add_text(&sparse.id, name);
    digest_add(&sparse.id, &stat->version, sizeof stat->version);
    return catalog_derived(catalog, parent, &sparse.id, load, &sparse, cancel, error);
}
