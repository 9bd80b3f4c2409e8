/* The table of dictionaries by digest, and finding banks and columns by name. */
#include "engine/file/dictionaries.h"

#include "engine/file/keep.h"

#define BYTES_PER_KEY 160
#define BYTES_PER_FORMULA 128

struct Dictionaries {
    Metadata *metadata;
    const char *const *keep;
    guint n_terms;
    gint *logged;     /* atomic: for each term, whether a mismatch was logged */
    GMutex lock;      /* guards held, and each dictionary's references */
    GHashTable *held; /* Digest -> Dictionary */
};

Dictionaries *dictionaries_new(Metadata *metadata, const char *const *keep)
{
    Dictionaries *dictionaries = g_new0(Dictionaries, 1);
    dictionaries->metadata = metadata;
    dictionaries->keep = keep;
    dictionaries->n_terms = keep ? g_strv_length((GStrv)keep) : 0;
    dictionaries->logged = g_new0(gint, dictionaries->n_terms);
    g_mutex_init(&dictionaries->lock);
    dictionaries->held = g_hash_table_new(digest_hash, digest_equal);
    return dictionaries;
}

void dictionaries_free(Dictionaries *dictionaries)
{
    g_hash_table_unref(dictionaries->held);
    g_mutex_clear(&dictionaries->lock);
    g_free(dictionaries->logged);
    g_free(dictionaries);
}

/* seen counts the names so far. */
static char *next_key(GHashTable *seen, const char *name)
{
    guint occurrence = GPOINTER_TO_UINT(g_hash_table_lookup(seen, name));
    g_hash_table_insert(seen, (gpointer)name, GUINT_TO_POINTER(occurrence + 1));
    return g_strdup_printf("%u:%s", occurrence, name);
}

static void apply_keep(Dictionary *dictionary)
{
    const Dictionaries *owner = dictionary->owner;
    dictionary->unmatched = g_new0(char *, owner->n_terms + 1);
    for (guint i = 0; i < owner->n_terms; i++) {
        char *unmatched = keep_apply(owner->keep[i], dictionary->banks, dictionary->kept);
        dictionary->unmatched[i] = unmatched ? unmatched : g_strdup("");
    }
}

static Dictionary *dictionary_new(Dictionaries *owner, const Digest *id, HipoDictionary *banks)
{
    guint count = hipo_dictionary_count(banks);
    Dictionary *dictionary = g_new(Dictionary, 1);
    *dictionary = (Dictionary){
        .owner = owner,
        .references = 1,
        .id = *id,
        .banks = banks,
        .keys = g_ptr_array_new_full(count, g_free),
        .index = g_hash_table_new(g_str_hash, g_str_equal),
        .positions = g_hash_table_new(NULL, NULL),
        .kept = column_set_new(),
        .size = hipo_dictionary_size(banks) + (gsize)count * BYTES_PER_KEY,
    };
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < count; i++) {
        HipoSchema *bank = (HipoSchema *)hipo_dictionary_at(banks, i);
        char *key = next_key(seen, bank->name);
        g_ptr_array_add(dictionary->keys, key);
        g_hash_table_insert(dictionary->index, key, bank);
        g_hash_table_insert(dictionary->positions, bank, GUINT_TO_POINTER(i));
    }
    metadata_charge(owner->metadata, (gssize)dictionary->size);
    return dictionary;
}

static void dictionary_free(Dictionary *dictionary)
{
    metadata_charge(dictionary->owner->metadata, -(gssize)dictionary->size);
    column_set_free(dictionary->kept);
    g_strfreev(dictionary->unmatched);
    g_hash_table_unref(dictionary->positions);
    g_hash_table_unref(dictionary->index);
    g_ptr_array_unref(dictionary->keys);
    hipo_dictionary_free(dictionary->banks);
    g_clear_pointer(&dictionary->formulas, g_ptr_array_unref);
    g_clear_pointer(&dictionary->base, dictionary_unref);
    g_free(dictionary);
}

/* The dictionary that is held under id. If there is none, that becomes fresh, which may be NULL. */
static Dictionary *share(Dictionaries *dictionaries, const Digest *id, Dictionary *fresh)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&dictionaries->lock);
    Dictionary *held = g_hash_table_lookup(dictionaries->held, id);
    if (held)
        held->references++;
    else if (fresh)
        g_hash_table_insert(dictionaries->held, &fresh->id, fresh);
    return held ? held : fresh;
}

static Dictionary *share_or_free(Dictionary *fresh)
{
    Dictionary *shared = share(fresh->owner, &fresh->id, fresh);
    if (shared != fresh)
        dictionary_free(fresh);
    return shared;
}

Dictionary *dictionaries_adopt(Dictionaries *dictionaries, const Digest *id, HipoDictionary *banks)
{
    Dictionary *fresh = dictionary_new(dictionaries, id, banks);
    apply_keep(fresh);
    return share_or_free(fresh);
}

Dictionary *dictionary_derive(Dictionary *base, const Digest *id, HipoDictionary *banks,
                              GPtrArray *formulas)
{
    Dictionary *fresh = dictionary_new(base->owner, id, banks);
    fresh->base = dictionary_ref(base);
    fresh->formulas = formulas;
    gsize size = formulas ? (gsize)formulas->len * BYTES_PER_FORMULA : 0;
    fresh->size += size;
    metadata_charge(base->owner->metadata, (gssize)size);
    return share_or_free(fresh);
}

Dictionary *dictionaries_parse(Dictionaries *dictionaries, GBytes *schemas, GError **error)
{
    Digest id = {0};
    digest_add(&id, g_bytes_get_data(schemas, NULL), g_bytes_get_size(schemas));
    Dictionary *held = share(dictionaries, &id, NULL);
    if (held)
        return held;
    HipoDictionary *banks = hipo_dictionary_parse(schemas, error);
    return banks ? dictionaries_adopt(dictionaries, &id, banks) : NULL;
}

Dictionary *dictionary_ref(Dictionary *dictionary)
{
    return share(dictionary->owner, &dictionary->id, NULL);
}

void dictionary_unref(Dictionary *dictionary)
{
    Dictionaries *owner = dictionary->owner;
    g_mutex_lock(&owner->lock);
    gboolean last = --dictionary->references == 0;
    if (last)
        g_hash_table_remove(owner->held, &dictionary->id);
    g_mutex_unlock(&owner->lock);
    if (last)
        dictionary_free(dictionary);
}

void dictionary_log_unmatched(const Dictionary *dictionary, const char *file)
{
    Dictionaries *owner = dictionary->owner;
    for (guint i = 0; i < owner->n_terms; i++)
        if (*dictionary->unmatched[i] &&
            g_atomic_int_compare_and_exchange(&owner->logged[i], FALSE, TRUE))
            g_warning("%s: keep=%s %s", file, owner->keep[i], dictionary->unmatched[i]);
}

const char *dictionary_key(const Dictionary *dictionary, const HipoSchema *bank)
{
    gpointer position = NULL;
    while (!g_hash_table_lookup_extended(dictionary->positions, bank, NULL, &position))
        dictionary = dictionary->base;
    return dictionary->keys->pdata[GPOINTER_TO_UINT(position)];
}

const HipoSchema *dictionary_find(const Dictionary *dictionary, const char *key)
{
    return g_hash_table_lookup(dictionary->index, key);
}

const HipoSchema *dictionary_find_name(const Dictionary *dictionary, const char *name)
{
    g_autofree char *key = g_strconcat("0:", name, NULL);
    return dictionary_find(dictionary, key);
}

const HipoSchema *dictionary_translate(const Dictionary *from, const HipoSchema *bank,
                                       const Dictionary *to)
{
    if (from == to || bank_is_made_up(bank))
        return bank;
    return dictionary_find(to, dictionary_key(from, bank));
}

guint *dictionary_match_parts(const HipoSchema *from, const HipoSchema *to)
{
    guint *matches = g_new0(guint, parts_in_bank(from));
    if (from == to) {
        for (guint part = 0; part < parts_in_bank(from); part++)
            matches[part] = part;
        return matches;
    }

    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint c = 0; c < to->n_columns; c++)
        g_hash_table_insert(index, next_key(seen, to->columns[c].name),
                            GUINT_TO_POINTER(part_of_column(c)));
    g_hash_table_remove_all(seen);
    for (guint c = 0; c < from->n_columns; c++) {
        g_autofree char *key = next_key(seen, from->columns[c].name);
        matches[part_of_column(c)] = GPOINTER_TO_UINT(g_hash_table_lookup(index, key));
    }
    return matches;
}

guint dictionary_match_part(const HipoSchema *from, guint part, const HipoSchema *to)
{
    if (from == to || part == PART_OFFSETS)
        return part;
    const char *name = from->columns[part - 1].name;
    guint earlier = 0;
    for (guint c = 0; c < part - 1; c++)
        earlier += g_str_equal(from->columns[c].name, name);
    for (guint c = 0; c < to->n_columns; c++)
        if (g_str_equal(to->columns[c].name, name) && earlier-- == 0)
            return part_of_column(c);
    return PART_OFFSETS;
}
