/* Narrowing a dataset's dictionary. */
#include "engine/catalog/narrow.h"

#include "engine/catalog/catalog_private.h"
#include "engine/dataset/table.h"

typedef struct {
    Catalog *catalog;
    Dataset *parent;
    const ColumnSet *chosen; /* NULL for the banks that have rows */
    uid_t user;
    Digest id;
} Narrowing;

/* Of the set, whatever the order in which it was filled. */
static void add_to_digest(Digest *digest, const HipoDictionary *banks, const ColumnSet *chosen)
{
    for (guint i = 0; i < hipo_dictionary_count(banks); i++) {
        const BankParts *entry = g_hash_table_lookup(chosen->by_bank, hipo_dictionary_at(banks, i));
        if (entry) {
            digest_add_number(digest, i);
            digest_add(digest, entry->parts, parts_in_bank(entry->bank));
        }
    }
}

/* parts is NULL for all. The result's columns are for g_free(). */
static HipoSchema narrow_bank(const HipoSchema *bank, const guint8 *parts)
{
    g_autoptr(GHashTable) last_chosen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint c = 0; c < bank->n_columns; c++)
        if (!parts || parts[part_of_column(c)])
            g_hash_table_insert(last_chosen, (gpointer)bank->columns[c].name,
                                GUINT_TO_POINTER(c + 1));

    HipoColumn *columns = g_new(HipoColumn, bank->n_columns + 1);
    HipoSchema narrow = {bank->name, bank->description, bank->id, .columns = columns,
                         .ambiguous = bank->ambiguous};
    for (guint c = 0; c < bank->n_columns; c++) {
        if (c < GPOINTER_TO_UINT(g_hash_table_lookup(last_chosen, bank->columns[c].name))) {
            columns[narrow.n_columns++] = bank->columns[c];
            narrow.row_width += bank->columns[c].width;
        }
    }
    return narrow;
}

static HipoDictionary *narrow_banks(const HipoDictionary *banks, const ColumnSet *chosen)
{
    guint count = hipo_dictionary_count(banks);
    g_autoptr(GHashTable) last_chosen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < count; i++) {
        const HipoSchema *bank = hipo_dictionary_at(banks, i);
        if (g_hash_table_contains(chosen->by_bank, bank))
            g_hash_table_insert(last_chosen, (gpointer)bank->name, GUINT_TO_POINTER(i + 1));
    }

    g_autofree HipoSchema *schemas = g_new(HipoSchema, count + 1);
    guint n_schemas = 0;
    for (guint i = 0; i < count; i++) {
        const HipoSchema *bank = hipo_dictionary_at(banks, i);
        const BankParts *entry = g_hash_table_lookup(chosen->by_bank, bank);
        if (i < GPOINTER_TO_UINT(g_hash_table_lookup(last_chosen, bank->name)))
            schemas[n_schemas++] = narrow_bank(bank, entry ? entry->parts : NULL);
    }
    HipoDictionary *narrow = hipo_dictionary_new(schemas, n_schemas);
    for (guint i = 0; i < n_schemas; i++)
        g_free((gpointer)schemas[i].columns);
    return narrow;
}

static Dataset *derive(const Narrowing *narrowing, const ColumnSet *chosen, GError **error)
{
    Dataset *parent = narrowing->parent;
    g_autoptr(HipoDictionary) banks = narrow_banks(dataset_dictionary(parent), chosen);
    if (!metadata_can_afford(parent->tools->metadata, hipo_dictionary_size(banks), error)) {
        g_prefix_error(error, "%s: ", parent->location);
        return NULL;
    }
    Digest id = parent->dictionary->id;
    digest_add_text(&id, "narrowed");
    add_to_digest(&id, dataset_dictionary(parent), chosen);
    Dataset *dataset =
        dataset_derive(parent, &narrowing->id, CHOICE_ALL,
                       dictionary_derive(parent->dictionary, &id, g_steal_pointer(&banks), NULL));
    dataset->is_declared = narrowing->chosen || parent->is_declared;
    return dataset;
}

static Dataset *load(gpointer data, G_GNUC_UNUSED Dataset *held, G_GNUC_UNUSED gint64 *as_of,
                     Cancel *cancel, GError **error)
{
    const Narrowing *narrowing = data;
    if (narrowing->chosen)
        return derive(narrowing, narrowing->chosen, error);

    g_autoptr(Request) hint = dataset_request(narrowing->parent, narrowing->user);
    g_autofree BankTotal *totals = table_totals(narrowing->parent, hint, cancel, error);
    if (!totals)
        return NULL;
    const HipoDictionary *banks = dataset_dictionary(narrowing->parent);
    g_autoptr(ColumnSet) filled = column_set_new();
    for (guint i = 0; i < hipo_dictionary_count(banks); i++)
        if (totals[i].rows > 0)
            column_set_choose_bank(filled, hipo_dictionary_at(banks, i));
    return derive(narrowing, filled, error);
}

static Dataset *get(Narrowing narrowing, Cancel *cancel, GError **error)
{
    const Dataset *parent = narrowing.parent;
    narrowing.id = parent->id;
    digest_add_text(&narrowing.id, narrowing.chosen ? "only" : "filled");
    if (narrowing.chosen)
        add_to_digest(&narrowing.id, dataset_dictionary(parent), narrowing.chosen);
    g_autofree char *key = g_strconcat(digest_text(&narrowing.id).text, ":", parent->path, NULL);
    return registry_get(narrowing.catalog->registry, key, 0, load, &narrowing, cancel, error);
}

Dataset *catalog_only(Catalog *catalog, Dataset *parent, const ColumnSet *chosen, Cancel *cancel,
                      GError **error)
{
    return get((Narrowing){catalog, parent, chosen}, cancel, error);
}

Dataset *catalog_filled(Catalog *catalog, Dataset *parent, uid_t user, Cancel *cancel,
                        GError **error)
{
    return get((Narrowing){catalog, parent, .user = user}, cancel, error);
}

Dataset *catalog_before_narrowing(const Dataset *dataset)
{
    while (dataset->parent && dataset->parent->dictionary == dataset->dictionary)
        dataset = dataset->parent;
    return dataset->parent;
}
