/* Declared columns go by name, so they hold for every file, chain and selection that has them. */
#include "engine/fetch/declarations.h"

struct Declarations {
    GMutex lock; /* guards the rest */
    gboolean is_in_force;
    GHashTable *banks; /* a bank's name -> the set of its columns' names */
};

Declarations *declarations_new(void)
{
    Declarations *declarations = g_new0(Declarations, 1);
    g_mutex_init(&declarations->lock);
    declarations->banks =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_hash_table_unref);
    return declarations;
}

void declarations_free(Declarations *declarations)
{
    g_hash_table_unref(declarations->banks);
    g_mutex_clear(&declarations->lock);
    g_free(declarations);
}

void declarations_add(Declarations *declarations, const ColumnSet *columns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&declarations->lock);
    declarations->is_in_force = TRUE;
    for (guint i = 0; i < columns->banks->len; i++) {
        const BankParts *entry = column_set_at(columns, i);
        GHashTable *names = g_hash_table_lookup(declarations->banks, entry->bank->name);
        if (!names) {
            names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
            g_hash_table_insert(declarations->banks, g_strdup(entry->bank->name), names);
        }
        for (guint c = 0; c < entry->bank->n_columns; c++)
            if (entry->parts[part_of_column(c)])
                g_hash_table_add(names, g_strdup(entry->bank->columns[c].name));
    }
}

static void apply_to_bank(GHashTable *banks, const HipoSchema *bank, ColumnSet *declared)
{
    GHashTable *names = g_hash_table_lookup(banks, bank->name);
    if (!names)
        return;
    column_set_add(declared, bank, PART_OFFSETS);
    for (guint c = 0; c < bank->n_columns; c++)
        if (g_hash_table_contains(names, bank->columns[c].name))
            column_set_add(declared, bank, part_of_column(c));
}

gboolean declarations_apply(Declarations *declarations, Request *request)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&declarations->lock);
    if (!declarations->is_in_force)
        return FALSE;
    /* A joined column may draw on banks that @only has left out. */
    const Dictionary *whole = request->dictionary;
    while (whole->base)
        whole = whole->base;
    const HipoDictionary *banks = whole->banks;
    for (guint i = 0; i < hipo_dictionary_count(banks); i++)
        if (!bank_is_made_up(hipo_dictionary_at(banks, i)))
            apply_to_bank(declarations->banks, hipo_dictionary_at(banks, i), request->declared);
    apply_to_bank(declarations->banks, hipo_events_schema(), request->declared);
    request->breadth = BREADTH_DECLARED;
    return TRUE;
}
