/* What a formula reads, and what tells it from others. */
#include "engine/compute/formula.h"

/* Part of the keys of conditions in the disk cache. It must change whenever a formula gives other
 * values. */
#define MEANING "formula 1"

GArray *formula_operands(const Formula *formula)
{
    GArray *operands = g_array_new(FALSE, FALSE, sizeof(guint));
    g_array_append_vals(operands, formula->columns, formula->n_columns);
    if (formula->pindex != NO_COLUMN)
        g_array_append_vals(operands, &formula->pindex, 1);
    for (guint i = 0; i < formula->comparisons->len; i++)
        if (comparisons_at(formula->comparisons, i)->subject == SUBJECT_COLUMN)
            g_array_append_vals(operands, &comparisons_at(formula->comparisons, i)->column, 1);
    return operands;
}

/* A file has a bank or a column by its name and the occurrence of that, not by its index. */
static void digest_bank(const HipoDictionary *banks, guint index, Digest *digest)
{
    const char *name = hipo_dictionary_at(banks, index)->name;
    for (guint i = 0; i <= index; i++)
        if (g_str_equal(hipo_dictionary_at(banks, i)->name, name))
            digest_add_text(digest, name);
}

void formula_digest_column(const HipoSchema *bank, guint column, Digest *digest)
{
    const Formula *formula = bank->columns[column].formula;
    if (!formula) {
        for (guint c = 0; c <= column; c++)
            if (g_str_equal(bank->columns[c].name, bank->columns[column].name))
                digest_add_text(digest, bank->columns[c].name);
        return;
    }
    digest_add_text(digest, MEANING);
    guint64 facts[] = {formula->kind, formula->pindex != NO_COLUMN, formula->comparisons->len};
    digest_add(digest, facts, sizeof facts);
    digest_bank(formula->banks, formula->bank, digest);
    for (guint i = 0; i < formula->comparisons->len; i++)
        comparison_digest(comparisons_at(formula->comparisons, i), digest);
    g_autoptr(GArray) operands = formula_operands(formula);
    for (guint i = 0; i < operands->len; i++) {
        digest_add_number(digest, i);
        formula_digest_column(formula_bank(formula), g_array_index(operands, guint, i), digest);
    }
}
