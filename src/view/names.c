/* Gives each bank and each view a name of its own.
 *
 * Names are given out in rounds: exact names from the data, names derived from those, and fixed
 * names. Within a round, all whose name is free take it. The others then gain leading underscores
 * until theirs is, so that a loser never displaces one of its own round. */
#include "view/names.h"

#include "view/escape.h"

#include <string.h>

#define HASH_DIGITS 16
#define SUFFIX_LENGTH (sizeof ".npy" - 1)

/* The made-up columns, in the order in which they are listed. */
static const ColumnId made_up[] = {{COLUMN_OFFSETS}, {COLUMN_ROW}, {COLUMN_ENTRY}};

/* Immutable once it is returned. The lookups are trees, because a file could choose names that
 * collide in a hash table. */
struct Names {
    GPtrArray *entries; /* Name; owns them and their strings */
    GTree *by_name;     /* of the entries */
    const char *
        *stems; /* the listed name of _events and each bank, or the raw name of each column */
    gsize size;
};

/* The wish for a name. */
typedef struct {
    Name *entry;
    char *stem; /* escaped, and of any length */
    const char *suffix;
    gsize limit; /* bytes for the stem and its underscores */
} Candidate;

static gint compare_names(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
    return strcmp(a, b);
}

static void entry_free(gpointer data)
{
    Name *entry = data;
    g_free((char *)entry->name);
    g_free(entry);
}

static Names *names_new(guint n_stems)
{
    Names *names = g_atomic_rc_box_new0(Names);
    names->entries = g_ptr_array_new_with_free_func(entry_free);
    names->by_name = g_tree_new_with_data(compare_names, NULL);
    names->stems = g_new0(const char *, n_stems);
    return names;
}

static char *spell(const Candidate *candidate, guint underscores)
{
    gsize length = strlen(candidate->stem);
    if (underscores + length <= candidate->limit) {
        g_autofree char *prefix = g_strnfill(underscores, '_');
        return g_strconcat(prefix, candidate->stem, candidate->suffix, NULL);
    }

    Digest whole = {0};
    digest_add_text(&whole, candidate->stem);
    digest_add_number(&whole, underscores);
    gsize limit = candidate->limit - strlen("~") - HASH_DIGITS;
    g_autofree char *prefix = g_strnfill(MIN(underscores, limit), '_');
    int kept = (int)escape_cut(candidate->stem, limit - strlen(prefix));
    return g_strdup_printf("%s%.*s~%.*s%s", prefix, kept, candidate->stem, HASH_DIGITS,
                           digest_text(&whole).text, candidate->suffix);
}

static gboolean try_candidate(Names *names, const Candidate *candidate, guint underscores)
{
    g_autofree char *name = spell(candidate, underscores);
    if (names_find(names, name))
        return FALSE;
    /* With a tree's node and the allocator's share, an entry takes about twelve words more. */
    names->size += sizeof(Name) + strlen(name) + 12 * sizeof(gpointer);
    g_tree_insert(names->by_name, name, candidate->entry);
    candidate->entry->name = g_steal_pointer(&name);
    return TRUE;
}

static GArray *round_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Candidate));
}

/* Names the candidates and empties the round. */
static void round_decide(Names *names, GArray *round)
{
    for (guint i = 0; i < round->len; i++)
        try_candidate(names, &g_array_index(round, Candidate, i), 0);

    /* The underscores that the last loser of each name needed; the next one starts from there. */
    g_autoptr(GTree) needed = g_tree_new_full(compare_names, NULL, g_free, NULL);
    for (guint i = 0; i < round->len; i++) {
        Candidate *candidate = &g_array_index(round, Candidate, i);
        if (!candidate->entry->name) {
            char *wish = spell(candidate, 0);
            guint underscores = GPOINTER_TO_UINT(g_tree_lookup(needed, wish)) + 1;
            while (!try_candidate(names, candidate, underscores))
                underscores++;
            g_tree_insert(needed, wish, GUINT_TO_POINTER(underscores));
        }
        g_free(candidate->stem);
    }
    g_array_set_size(round, 0);
}

/* Takes over the stem. The result has its name once the round is decided. */
static Name *add_candidate(Names *names, GArray *round, Name entry, char *stem, const char *suffix)
{
    /* A raw column leaves room for the suffixes of its other forms. */
    Candidate wish = {g_memdup2(&entry, sizeof entry), stem, suffix,
                      ESCAPE_NAME_MAX - (entry.is_bank ? 0 : SUFFIX_LENGTH)};
    g_ptr_array_add(names->entries, wish.entry);
    g_array_append_val(round, wish);
    return wish.entry;
}

static Name bank_entry(int bank, gboolean listed)
{
    return (Name){.listed = listed, .is_bank = TRUE, .bank = bank};
}

static Name view_entry(ViewFormat format, ColumnId column)
{
    return (Name){.listed = TRUE, .format = format, .column = column};
}

static void name_fixed(Names *names, GArray *round, ViewFormat format, const char *name)
{
    add_candidate(names, round, view_entry(format, (ColumnId){0}), g_strdup(name), "");
}

static char *without_colons(const char *name)
{
    g_autofree char *escaped = escape_name(name);
    g_auto(GStrv) parts = g_strsplit(escaped, "::", -1);
    return g_strjoinv("_", parts);
}

Names *names_of_dataset(const HipoDictionary *dictionary, gboolean banks_only)
{
    int n_banks = (int)hipo_dictionary_count(dictionary);
    Names *names = names_new(n_banks + 1);
    g_autoptr(GArray) round = round_new();
    g_autofree const Name **listed = g_new(const Name *, n_banks);

    for (int i = 0; i < n_banks; i++) {
        const char *name = hipo_dictionary_at(dictionary, i)->name;
        listed[i] =
            add_candidate(names, round, bank_entry(i, !strstr(name, "::")), escape_name(name), "");
    }
    round_decide(names, round);

    for (int i = 0; i < n_banks; i++) {
        const char *name = hipo_dictionary_at(dictionary, i)->name;
        if (!listed[i]->listed)
            listed[i] = add_candidate(names, round, bank_entry(i, TRUE), without_colons(name), "");
    }
    round_decide(names, round);
    for (int i = 0; i < n_banks; i++)
        names->stems[i + 1] = listed[i]->name;

    if (!banks_only) {
        const Name *events = add_candidate(names, round, bank_entry(NAMES_EVENTS_BANK, TRUE),
                                           g_strdup("_events"), "");
        name_fixed(names, round, VIEW_INFO, "info.json");
        name_fixed(names, round, VIEW_BANKS, "banks.txt");
        round_decide(names, round);
        names->stems[0] = events->name;
    }
    return names;
}

static guint stem_of(ColumnId column)
{
    return column.kind == COLUMN_VALUES ? N_COLUMN_KINDS + column.index : column.kind;
}

/* The raw files of these columns, and then their other forms. */
static void name_columns(Names *names, const HipoSchema *bank, const ColumnId *columns, guint count)
{
    g_autoptr(GArray) round = round_new();
    guint first_entry = names_count(names);
    for (guint i = 0; i < count; i++)
        add_candidate(names, round, view_entry(VIEW_RAW, columns[i]),
                      escape_name(column_type(bank, columns[i])->name), "");
    round_decide(names, round);

    for (guint i = 0; i < count; i++) {
        const char *stem = names_at(names, first_entry + i)->name;
        names->stems[stem_of(columns[i])] = stem;
        add_candidate(names, round, view_entry(VIEW_NPY, columns[i]), g_strdup(stem), ".npy");
        add_candidate(names, round, view_entry(VIEW_TEXT, columns[i]), g_strdup(stem), ".txt");
    }
    round_decide(names, round);
}

Names *names_of_bank(const HipoSchema *bank)
{
    Names *names = names_new(N_COLUMN_KINDS + bank->n_columns);
    g_autofree ColumnId *own = g_new(ColumnId, bank->n_columns + 1);
    for (guint c = 0; c < bank->n_columns; c++)
        own[c] = (ColumnId){COLUMN_VALUES, c};
    name_columns(names, bank, own, bank->n_columns);
    name_columns(names, bank, made_up, G_N_ELEMENTS(made_up));

    g_autoptr(GArray) round = round_new();
    name_fixed(names, round, VIEW_TABLE_TEXT, "table.txt");
    name_fixed(names, round, VIEW_PARQUET, "table.parquet");
    name_fixed(names, round, VIEW_SCHEMA, "schema.json");
    round_decide(names, round);
    return names;
}

Names *names_ref(Names *names)
{
    return g_atomic_rc_box_acquire(names);
}

static void names_clear(gpointer data)
{
    Names *names = data;
    g_tree_unref(names->by_name);
    g_ptr_array_unref(names->entries);
    g_free(names->stems);
}

void names_unref(Names *names)
{
    g_atomic_rc_box_release_full(names, names_clear);
}

guint names_count(const Names *names)
{
    return names->entries->len;
}

const Name *names_at(const Names *names, guint index)
{
    return g_ptr_array_index(names->entries, index);
}

const Name *names_find(const Names *names, const char *name)
{
    return g_tree_lookup(names->by_name, name);
}

const char *names_of_column(const Names *names, ColumnId column)
{
    return names->stems[stem_of(column)];
}

const char *names_of_listed_bank(const Names *names, int bank)
{
    return names->stems[bank - NAMES_EVENTS_BANK];
}

gsize names_size(const Names *names)
{
    return names->size;
}
