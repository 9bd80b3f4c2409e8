/* Sparse selections by their id. Anybody may name any number, so each must be affordable. */
#include "engine/catalog/sparse.h"

#include "engine/catalog/catalog_private.h"
#include "engine/core/error.h"
#include "engine/filter/runs.h"

typedef struct {
    Dataset *parent;
    Digest id;
    Condition *condition;
    const PickFile *file; /* without a condition */
    gboolean is_run_list;
    gboolean spares_scalers;
} Sparse;

guint catalog_sparse_depth(const Dataset *dataset)
{
    guint depth = 0;
    for (; dataset; dataset = dataset->parent)
        depth += dataset->choice.condition || dataset->choice.picks;
    return depth;
}

Condition *catalog_condition(const Dataset *dataset, const HipoSchema *bank,
                             gboolean spares_scalers)
{
    return condition_new(dataset->dictionary, bank, spares_scalers);
}

/* Takes over the list. It looks at the files' own RUN::config, whatever @only has left of that. */
static Condition *condition_of_runs(const Sparse *sparse, Picks *list, GError **error)
{
    g_autoptr(Picks) runs = list;
    Dictionary *whole = dictionary_whole(sparse->parent->dictionary);
    const HipoSchema *bank = dictionary_find_name(whole, "RUN::config");
    if (!bank) {
        g_set_error_literal(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                            "@runs needs the bank RUN::config, which the dictionary lacks");
        return NULL;
    }
    g_autoptr(Condition) condition = condition_new(whole, bank, sparse->spares_scalers);
    return condition_add_runs(condition, g_steal_pointer(&runs), error)
               ? g_steal_pointer(&condition)
               : NULL;
}

static gboolean make_choice(const Sparse *sparse, Choice *choice, Cancel *cancel, GError **error)
{
    if (sparse->condition) {
        *choice = (Choice){CHOICE_CONDITION, .condition = condition_ref(sparse->condition)};
        return TRUE;
    }
    Picks *picks = picks_read(sparse->is_run_list ? &runs_format : &positions_format, sparse->file,
                              sparse->parent->tools->metadata, cancel, error);
    if (picks && sparse->is_run_list)
        *choice = (Choice){CHOICE_CONDITION, .condition = condition_of_runs(sparse, picks, error)};
    else
        *choice = (Choice){CHOICE_PICKS, .picks = picks};
    return choice->condition || choice->picks;
}

static Dataset *load(gpointer data, G_GNUC_UNUSED Dataset *held, G_GNUC_UNUSED gint64 *as_of,
                     Cancel *cancel, GError **error)
{
    const Sparse *sparse = data;
    Dataset *parent = sparse->parent;
    Choice choice;
    if (!metadata_can_afford(parent->tools->metadata, dataset_base_size(parent->members), error) ||
        !make_choice(sparse, &choice, cancel, error)) {
        g_prefix_error(error, "%s: ", parent->location);
        return NULL;
    }
    Dataset *dataset =
        dataset_derive(parent, &sparse->id, choice, dictionary_ref(parent->dictionary));
    if (sparse->file)
        dataset_touch(dataset, sparse->file->stat.mtime);
    return dataset;
}

Dataset *catalog_where(Catalog *catalog, Dataset *parent, Condition *condition, GError **error)
{
    Sparse sparse = {parent, parent->id, condition};
    digest_add_text(&sparse.id, "where");
    condition_digest(condition, 0, &sparse.id);
    return catalog_derived(catalog, parent, &sparse.id, load, &sparse, NULL, error);
}

static Dataset *get_listed(Catalog *catalog, Sparse sparse, const char *kind, Cancel *cancel,
                           GError **error)
{
    sparse.id = sparse.parent->id;
    digest_add_text(&sparse.id, kind);
    digest_add_text(&sparse.id, sparse.file->name);
    digest_add(&sparse.id, &sparse.file->stat.version, sizeof sparse.file->stat.version);
    return catalog_derived(catalog, sparse.parent, &sparse.id, load, &sparse, cancel, error);
}

Dataset *catalog_pick(Catalog *catalog, Dataset *parent, const PickFile *file, Cancel *cancel,
                      GError **error)
{
    return get_listed(catalog, (Sparse){parent, .file = file}, "pick", cancel, error);
}

Dataset *catalog_runs(Catalog *catalog, Dataset *parent, const PickFile *file,
                      gboolean spares_scalers, Cancel *cancel, GError **error)
{
    Sparse sparse = {parent, .file = file, .is_run_list = TRUE, .spares_scalers = spares_scalers};
    return get_listed(catalog, sparse, spares_scalers ? "runs and scalers" : "runs", cancel, error);
}
