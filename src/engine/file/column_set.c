/* Flags for the parts of each bank. */
#include "engine/file/column_set.h"

#include "engine/compute/formula.h"

ColumnSet *column_set_new(void)
{
    ColumnSet *set = g_new(ColumnSet, 1);
    *set = (ColumnSet){g_ptr_array_new_with_free_func(g_free), g_hash_table_new(NULL, NULL)};
    return set;
}

void column_set_free(ColumnSet *set)
{
    g_hash_table_unref(set->by_bank);
    g_ptr_array_unref(set->banks);
    g_free(set);
}

gboolean column_set_choose(ColumnSet *set, const HipoSchema *bank, guint part)
{
    BankParts *entry = g_hash_table_lookup(set->by_bank, bank);
    if (!entry) {
        entry = g_malloc0(sizeof *entry + parts_in_bank(bank));
        entry->bank = bank;
        g_ptr_array_add(set->banks, entry);
        g_hash_table_insert(set->by_bank, (gpointer)bank, entry);
    }
    gboolean is_new = !entry->parts[part];
    entry->parts[PART_OFFSETS] = entry->parts[part] = TRUE;
    return is_new;
}

void column_set_choose_bank(ColumnSet *set, const HipoSchema *bank)
{
    for (guint part = 0; part < parts_in_bank(bank); part++)
        column_set_choose(set, bank, part);
}

gboolean column_set_add(ColumnSet *set, const HipoSchema *bank, guint part)
{
    const Formula *formula = part == PART_OFFSETS ? NULL : bank->columns[part - 1].formula;
    if (!formula)
        return column_set_choose(set, bank, part);
    gboolean is_new = column_set_choose(set, formula_particles(formula), PART_OFFSETS);
    is_new |= column_set_choose(set, formula_bank(formula), PART_OFFSETS);
    g_autoptr(GArray) operands = formula_operands(formula);
    for (guint i = 0; i < operands->len; i++)
        is_new |= column_set_add(set, formula_bank(formula),
                                 part_of_column(g_array_index(operands, guint, i)));
    return is_new;
}

gboolean column_set_remove(ColumnSet *set, const HipoSchema *bank, guint part)
{
    BankParts *entry = g_hash_table_lookup(set->by_bank, bank);
    if (!entry || !entry->parts[part])
        return FALSE;
    entry->parts[part] = FALSE;
    if (part == PART_OFFSETS) {
        g_hash_table_remove(set->by_bank, bank);
        g_ptr_array_remove(set->banks, entry);
    }
    return TRUE;
}

void column_set_add_bank(ColumnSet *set, const HipoSchema *bank)
{
    for (guint part = 0; part < parts_in_bank(bank); part++)
        column_set_add(set, bank, part);
}

void column_set_merge(ColumnSet *set, const ColumnSet *other)
{
    for (guint i = 0; i < other->banks->len; i++) {
        const BankParts *entry = column_set_at(other, i);
        for (guint part = 0; part < parts_in_bank(entry->bank); part++)
            if (entry->parts[part])
                column_set_add(set, entry->bank, part);
    }
}

void column_set_subtract(ColumnSet *set, const ColumnSet *other)
{
    for (guint i = 0; i < other->banks->len; i++) {
        const BankParts *entry = column_set_at(other, i);
        for (guint c = 0; c < entry->bank->n_columns; c++)
            if (entry->parts[part_of_column(c)])
                column_set_remove(set, entry->bank, part_of_column(c));
    }
}

gboolean column_set_contains(const ColumnSet *set, const ColumnSet *other)
{
    for (guint i = 0; i < other->banks->len; i++) {
        const BankParts *entry = column_set_at(other, i);
        const BankParts *own = g_hash_table_lookup(set->by_bank, entry->bank);
        for (guint part = 0; part < parts_in_bank(entry->bank); part++)
            if (entry->parts[part] && !(own && own->parts[part]))
                return FALSE;
    }
    return TRUE;
}
