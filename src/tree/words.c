/* Finding what a word names, or else what it was probably meant to. */
#include "tree/words.h"

#include <errno.h>
#include <string.h>

#include "engine/compute/join.h"
#include "tree/caller.h"
#include "view/escape.h"

static char *decode(const char *word)
{
    GString *name = g_string_new(word);
    g_string_replace(name, "%2E", ".", 0);
    g_string_replace(name, "%2e", ".", 0);
    g_string_replace(name, "%2C", ",", 0);
    g_string_replace(name, "%2c", ",", 0);
    return g_string_free(name, FALSE);
}

static char *encode(const char *name)
{
    GString *word = g_string_new(name);
    g_string_replace(word, ".", "%2E", 0);
    g_string_replace(word, ",", "%2C", 0);
    return g_string_free(word, FALSE);
}

static guint cost_of_change(char from, char to)
{
    if (from == to)
        return 0;
    return g_ascii_tolower(from) == g_ascii_tolower(to) ? 1 : WORDS_SLIP;
}

guint words_distance(const char *wish, const char *name, guint limit)
{
    guint costs[ESCAPE_NAME_MAX + 1];
    guint length = (guint)MIN(strlen(name), ESCAPE_NAME_MAX);
    for (guint i = 0; i <= length; i++)
        costs[i] = WORDS_SLIP * i;
    for (guint least = 0; *wish; wish++) {
        if (least >= limit)
            return limit;
        guint diagonal = costs[0];
        least = costs[0] += WORDS_SLIP;
        for (guint i = 1; i <= length; i++) {
            guint changed = diagonal + cost_of_change(*wish, name[i - 1]);
            diagonal = costs[i];
            costs[i] = MIN(changed, MIN(costs[i], costs[i - 1]) + WORDS_SLIP);
            least = MIN(least, costs[i]);
        }
    }
    return costs[length];
}

static gboolean is_kind(const Name *name, gboolean is_bank)
{
    return name && (is_bank ? name->is_bank : !name->is_bank && name->format == VIEW_RAW);
}

/* There is always one: _events, or _offsets. */
static char *nearest_word(const Names *names, const char *wish, gboolean is_bank)
{
    const char *nearest = "";
    guint least = G_MAXUINT;
    for (guint i = 0; i < names_count(names); i++) {
        const Name *name = names_at(names, i);
        guint cost = name->listed && is_kind(name, is_bank)
                         ? words_distance(wish, name->name, least)
                         : least;
        if (cost < least) {
            least = cost;
            nearest = name->name;
        }
    }
    return encode(nearest);
}

static const Name *find(const Names *names, const char *word, gboolean is_bank, GError **error)
{
    g_autofree char *decoded = decode(word);
    /* The listed form of "." and ".." is encoded already. */
    const Name *name = names_find(names, word);
    if (!is_kind(name, is_bank))
        name = names_find(names, decoded);
    if (is_kind(name, is_bank))
        return name;
    g_autofree char *nearest = nearest_word(names, decoded, is_bank);
    tree_complain(error, ENOENT, "there is no %s \"%s\"; the nearest is %s",
                  is_bank ? "bank" : "column", word, nearest);
    return NULL;
}

const HipoSchema *words_find_bank(const Dataset *dataset, const Names *names, const char *word,
                                  GError **error)
{
    const Name *name = find(names, word, TRUE, error);
    if (!name)
        return NULL;
    return name->bank == NAMES_EVENTS_BANK
               ? hipo_events_schema()
               : hipo_dictionary_at(dataset_dictionary(dataset), name->bank);
}

gboolean words_check_not_joined(const Dataset *dataset, const HipoSchema *bank, const char *name,
                                GError **error)
{
    const HipoDictionary *banks = dataset_dictionary(dataset);
    g_auto(Joined) joined = {0};
    if (!*name || !join_is_particle_bank(bank) || !join_banks(banks, NULL, &joined, NULL))
        return TRUE;
    const HipoSchema *wider = hipo_dictionary_at(joined.banks, bank - hipo_dictionary_at(banks, 0));
    for (guint c = bank->n_columns; c < wider->n_columns; c++)
        if (g_str_equal(wider->columns[c].name, name))
            return tree_complain(
                error, ENOENT,
                "the column %s needs @joined/ before it in the path, and before any @only", name);
    return TRUE;
}

gboolean words_find_column(const Dataset *dataset, const HipoSchema *bank, const Names *names,
                           const char *word, ColumnId *column, GError **error)
{
    g_autoptr(GError) complaint = NULL;
    const Name *name = find(names, word, FALSE, &complaint);
    if (name)
        *column = name->column;
    else if (words_check_not_joined(dataset, bank, word, error))
        g_propagate_error(error, g_steal_pointer(&complaint));
    return name != NULL;
}
