/* Widening a dataset's dictionary. */
#include "engine/catalog/joined.h"

#include "engine/catalog/catalog_private.h"
#include "engine/core/error.h"

typedef struct {
    Dataset *parent;
    const Join *join;
    Digest id;
} Joining;

/* As it is spelled, since schema.json shows that. */
static Digest with_join(Digest id, const Joining *joining)
{
    const Join *join = joining->join;
    digest_add_text(&id, "join");
    if (!join)
        return id;
    digest_add_text(&id, join->name);
    digest_add_text(&id, dictionary_key(joining->parent->dictionary, join->bank));
    for (guint i = 0; i < join->comparisons->len; i++) {
        const Comparison *comparison = comparisons_at(join->comparisons, i);
        digest_add_text(&id, comparison->text);
        digest_add_number(&id, (guint64)comparison->column << 8 | comparison->subject);
    }
    return id;
}

/* A bank that has lost its pindex would give one row to all particles. */
static gboolean check_pindex(const Dataset *dataset, const HipoSchema *bank, GError **error)
{
    if (join_find_column(bank, "pindex") != NO_COLUMN)
        return TRUE;
    for (guint m = 0; m < dataset->members->len; m++) {
        const File *file = g_array_index(dataset->members, Member, m).file;
        const HipoSchema *own =
            file ? dictionary_translate(dataset->dictionary, bank, file->dictionary) : NULL;
        if (own && join_find_column(own, "pindex") != NO_COLUMN) {
            g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                        "the bank's pindex is left out here, by @only or because the files of a "
                        "chain disagree on it");
            return FALSE;
        }
    }
    return TRUE;
}

/* A bank whose particle bank is left out would go to that of another family. */
static gboolean check_particles(const Dataset *dataset, const HipoSchema *bank, GError **error)
{
    const HipoSchema *here = join_particles_of(dataset_dictionary(dataset), bank);
    const HipoSchema *own = join_particles_of(dictionary_whole(dataset->dictionary)->banks, bank);
    if (!here || !own || g_str_equal(here->name, own->name))
        return TRUE;
    g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                "the bank belongs to %s, but here it would go to %s; put @join before @only",
                own->name, here->name);
    return FALSE;
}

static Dataset *load(gpointer data, G_GNUC_UNUSED Dataset *held, G_GNUC_UNUSED gint64 *as_of,
                     G_GNUC_UNUSED Cancel *cancel, GError **error)
{
    const Joining *joining = data;
    Dataset *parent = joining->parent;
    g_auto(Joined) joined = {0};
    const HipoSchema *bank = joining->join ? joining->join->bank : NULL;
    if ((bank && !(check_pindex(parent, bank, error) && check_particles(parent, bank, error))) ||
        !join_banks(dataset_dictionary(parent), joining->join, &joined, error))
        return NULL;
    if (!metadata_can_afford(parent->tools->metadata, hipo_dictionary_size(joined.banks), error)) {
        g_prefix_error(error, "%s: ", parent->location);
        return NULL;
    }
    Digest id = with_join(parent->dictionary->id, joining);
    Dataset *dataset =
        dataset_derive(parent, &joining->id, CHOICE_ALL,
                       dictionary_derive(parent->dictionary, &id, g_steal_pointer(&joined.banks),
                                         g_steal_pointer(&joined.formulas)));
    dataset->is_declared = parent->is_declared;
    return dataset;
}

Dataset *catalog_join(Catalog *catalog, Dataset *parent, const Join *join, GError **error)
{
    Joining joining = {parent, join};
    joining.id = with_join(parent->id, &joining);
    return catalog_derived(catalog, parent, &joining.id, load, &joining, NULL, error);
}
