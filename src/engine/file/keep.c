/* Matching a term of keep= against a dictionary. A bank's name may hold dots too, so the whole term
 * is tried first, and then each dot as the end of the bank. */
#include "engine/file/keep.h"

#include <fnmatch.h>
#include <string.h>

#include "engine/compute/join.h"

static gboolean matches_bank(const char *glob, const HipoSchema *bank)
{
    g_autoptr(GString) listed = g_string_new(bank->name);
    g_string_replace(listed, "::", "_", 0);
    return fnmatch(glob, bank->name, 0) == 0 || fnmatch(glob, listed->str, 0) == 0;
}

static gboolean add_stored(const char *glob, const HipoSchema *bank, ColumnSet *kept)
{
    gboolean found = FALSE;
    for (guint c = 0; c < bank->n_columns; c++) {
        if (!bank->columns[c].formula && fnmatch(glob, bank->columns[c].name, 0) == 0) {
            column_set_add(kept, bank, part_of_column(c));
            found = TRUE;
        }
    }
    return found;
}

/* The inputs of the columns that @joined gives the bank of this index. */
static gboolean add_joined(const char *glob, const HipoDictionary *banks, guint index,
                           ColumnSet *kept)
{
    g_auto(Joined) joined = {0};
    if (!join_is_particle_bank(hipo_dictionary_at(banks, index)) ||
        !join_banks(banks, NULL, &joined, NULL))
        return FALSE;
    const HipoSchema *bank = hipo_dictionary_at(joined.banks, index);
    g_autoptr(ColumnSet) inputs = column_set_new();
    for (guint c = hipo_dictionary_at(banks, index)->n_columns; c < bank->n_columns; c++)
        if (fnmatch(glob, bank->columns[c].name, 0) == 0)
            column_set_add(inputs, bank, part_of_column(c));

    for (guint i = 0; i < inputs->banks->len; i++) {
        const BankParts *input = column_set_at(inputs, i);
        const HipoSchema *own =
            hipo_dictionary_at(banks, input->bank - hipo_dictionary_at(joined.banks, 0));
        for (guint part = 0; part < parts_in_bank(own) && !own->ambiguous; part++)
            if (input->parts[part])
                column_set_add(kept, own, part);
    }
    return inputs->banks->len > 0;
}

/* Returns how many banks match. With columns, found gets a flag for each of those that does. */
static guint add_matches(const char *glob, const GStrv columns, const HipoDictionary *banks,
                         ColumnSet *kept, gboolean *found)
{
    guint count = 0;
    for (guint b = 0; b < hipo_dictionary_count(banks); b++) {
        const HipoSchema *bank = hipo_dictionary_at(banks, b);
        if (bank->ambiguous || !matches_bank(glob, bank))
            continue;
        count++;
        if (!columns)
            column_set_add_bank(kept, bank);
        for (guint i = 0; columns && columns[i]; i++)
            found[i] |=
                add_stored(columns[i], bank, kept) || add_joined(columns[i], banks, b, kept);
    }
    return count;
}

static char *name_missing(const GStrv columns, const gboolean *found)
{
    g_autoptr(GString) missing = g_string_new(NULL);
    for (guint i = 0; columns[i]; i++)
        if (!found[i])
            g_string_append_printf(missing, "%s'%s'", missing->len ? ", " : "", columns[i]);
    return missing->len ? g_strconcat("matches no column ", missing->str, NULL) : NULL;
}

char *keep_apply(const char *term, const HipoDictionary *banks, ColumnSet *kept)
{
    if (add_matches(term, NULL, banks, kept, NULL) > 0)
        return NULL;
    for (const char *dot = strchr(term, '.'); dot; dot = strchr(dot + 1, '.')) {
        g_autofree char *glob = g_strndup(term, dot - term);
        g_auto(GStrv) columns = g_strsplit(dot[1] ? dot + 1 : "*", ".", -1);
        g_autofree gboolean *found = g_new0(gboolean, g_strv_length(columns));
        if (add_matches(glob, columns, banks, kept, found) > 0)
            return name_missing(columns, found);
    }
    return g_strdup("matches none of its banks");
}
