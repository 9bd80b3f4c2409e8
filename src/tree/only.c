/* From the words of @only to a set of columns. */
#include "tree/only.h"

#include <errno.h>

#include "engine/catalog/narrow.h"
#include "tree/words.h"

gboolean only_takes(const char *argument)
{
    return *argument == ',' || *argument == '\0';
}

/* A term is a bank, and after dots its columns. _events and the made-up columns are there anyway.
 */
static gboolean add_term(const UnlistedUse *use, const char *term, ColumnSet *chosen,
                         GError **error)
{
    g_auto(GStrv) words = g_strsplit(term, ".", -1);
    const HipoSchema *bank =
        words_find_bank(use->dataset, use->names, *term ? words[0] : "", error);
    if (!bank)
        return FALSE;
    if (!words[1]) {
        column_set_choose_bank(chosen, bank);
        return TRUE;
    }

    g_autoptr(Names) names = names_of_bank(bank);
    for (char **word = words + 1; *word; word++) {
        ColumnId column;
        if (!words_find_column(use->dataset, bank, names, *word, &column, error)) {
            g_prefix_error(error, "in %s ", words[0]);
            return FALSE;
        }
        column_set_choose(chosen, bank,
                          column.kind == COLUMN_VALUES ? part_of_column(column.index)
                                                       : PART_OFFSETS);
    }
    return TRUE;
}

/* A comma where a dot was meant. chosen has the banks of the earlier terms. */
static gboolean check_not_a_column(const UnlistedUse *use, const char *term,
                                   const ColumnSet *chosen, GError **error)
{
    if (chosen->banks->len == 0 || words_find_bank(use->dataset, use->names, term, NULL))
        return TRUE;
    const HipoSchema *bank = column_set_at(chosen, chosen->banks->len - 1)->bank;
    g_autoptr(Names) names = names_of_bank(bank);
    return !words_find_column(use->dataset, bank, names, term, &(ColumnId){0}, NULL) ||
           tree_complain(error, ENOENT, "%s is a column, so a dot goes before it, as in BANK.%s",
                         term, term);
}

Dataset *only_make(const UnlistedUse *use, GError **error)
{
    if (!use->argument[0] || !use->argument[1]) {
        tree_complain(error, ENOENT, "name the banks, as in @only,REC_Particle.pid.px,REC_Event");
        return NULL;
    }
    g_autoptr(ColumnSet) chosen = column_set_new();
    g_auto(GStrv) terms = g_strsplit(use->argument + 1, ",", -1);
    for (char **term = terms; *term; term++)
        if (!check_not_a_column(use, *term, chosen, error) || !add_term(use, *term, chosen, error))
            return NULL;
    return catalog_only(engine_catalog(use->engine), use->dataset, chosen, use->caller->cancel,
                        error);
}

Dataset *only_make_filled(const UnlistedUse *use, GError **error)
{
    return catalog_filled(engine_catalog(use->engine), use->dataset, use->caller->user.uid,
                          use->caller->cancel, error);
}
