/* The branches depend on the dictionary, so that files with equal dictionaries chain. */
#include "view/root/branches.h"

#include "view/names.h"

#include <string.h>

/* Of a bank's name, and of a column's. */
#define MAX_NAME_PART 100

/* Where rows are not counted: the most values of a branch in an event. ROOT allocates that many. */
#define MOST_VALUES 100000

/* The words of C++ and of RDataFrame that a name could spell: it has an underscore, or begins with
 * the "n" of a counter. */
#define RESERVED                                                                                   \
    "and_eq char16_t char32_t char8_t co_await co_return co_yield const_cast contract_assert "     \
    "dynamic_cast namespace new noexcept not not_eq nullptr or_eq rdfentry_ rdfslot_ "             \
    "reinterpret_cast static_assert static_cast tdfentry_ tdfslot_ thread_local wchar_t xor_eq"

typedef struct {
    Branch branch;
    gboolean verbatim; /* the name that it wishes for is spelled as in the file */
} Candidate;

gboolean root_bank_is_single(const HipoSchema *bank)
{
    static const char *const names[] = {"RUN::config", "HEL::online", "MC::Header", NULL};
    return g_strv_contains(names, bank->name) || g_str_has_suffix(bank->name, "::Event");
}

/* Takes over the text. A most_rows of G_MAXUINT64 becomes what MOST_VALUES allows. */
static void propose(GArray *candidates, Branch branch, char *text)
{
    if (branch.most_rows == G_MAXUINT64)
        branch.most_rows = MAX(MOST_VALUES / branch.length, 1);
    const char *alphabet = G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_";
    gboolean starts_well = !g_ascii_isdigit(text[0]);
    gboolean verbatim = starts_well && text[strspn(text, alphabet)] == '\0';
    branch.name = g_strconcat(starts_well ? "" : "_", g_strcanon(text, alphabet, '_'), NULL);
    g_array_append_vals(candidates, &(Candidate){branch, verbatim}, 1);
    g_free(text);
}

/* TTreeReader and RDataFrame take the counter of a branch "x[n][5]" for its number of values, and
 * drop the rest. So a column with several values in a row is flat, and has a counter of its own. */
static void propose_bank(GArray *candidates, Branch counter, const char *bank_name,
                         gboolean has_scalars)
{
    const HipoSchema *bank = counter.bank;
    guint row_counter = candidates->len;
    if (bank->id != HIPO_ID_EVENTS)
        propose(candidates, counter, g_strdup_printf("n%.*s", MAX_NAME_PART, bank_name));

    for (guint i = 0; i < bank->n_columns; i++) {
        const HipoColumn *column = &bank->columns[i];
        char *name =
            g_strdup_printf("%.*s_%.*s", MAX_NAME_PART, bank_name, MAX_NAME_PART, column->name);
        counter.length = column->length;
        Branch branch = counter;
        branch.kind = has_scalars && column->length == 1 ? BRANCH_SCALAR : BRANCH_ARRAY;
        branch.column = (ColumnId){COLUMN_VALUES, i};
        /* TTree::Draw takes an array of Char_t for a string. */
        branch.type = column->type == HIPO_INT8 ? HIPO_INT16 : column->type;
        branch.counter = column->length > 1 ? candidates->len : row_counter;
        if (column->length > 1)
            propose(candidates, counter, g_strconcat("n", name, NULL));
        propose(candidates, branch, name);
    }
}

static gint compare_names(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data)
{
    return strcmp(a, b);
}

/* taken holds each name with the last number that was tried behind it. It is a tree, because a file
 * could choose names that collide in a hash table. */
static gboolean take(GTree *taken, const char *name)
{
    if (g_tree_lookup(taken, name))
        return FALSE;
    g_tree_insert(taken, g_strdup(name), GUINT_TO_POINTER(1));
    return TRUE;
}

static void take_numbered(GTree *taken, Branch *branch)
{
    char *wish = g_steal_pointer(&branch->name);
    guint number = GPOINTER_TO_UINT(g_tree_lookup(taken, wish));
    do {
        g_free(branch->name);
        branch->name = g_strdup_printf("%s_%u", wish, ++number);
    } while (!take(taken, branch->name));
    g_tree_insert(taken, wish, GUINT_TO_POINTER(number));
}

/* Verbatim names choose first, then the others, and then the losers gain _2, _3 and so on. */
static void choose_names(Candidate *candidates, guint count)
{
    g_autoptr(GTree) taken = g_tree_new_full(compare_names, NULL, g_free, NULL);
    g_auto(GStrv) reserved = g_strsplit(RESERVED, " ", -1);
    for (char **word = reserved; *word; word++)
        take(taken, *word);

    g_autofree gboolean *won = g_new0(gboolean, count);
    for (int verbatim = TRUE; verbatim >= FALSE; verbatim--)
        for (guint i = 0; i < count; i++)
            if (candidates[i].verbatim == verbatim)
                won[i] = take(taken, candidates[i].branch.name);
    for (guint i = 0; i < count; i++)
        if (!won[i])
            take_numbered(taken, &candidates[i].branch);
}

static void branch_clear(gpointer data)
{
    g_free(((Branch *)data)->name);
}

/* Those of the fullest slice: no event has more. */
static guint64 most_rows(const Table *table)
{
    guint64 most = 0;
    for (gsize i = 0; table->rows > 0 && i < table->n_slices; i++)
        most = MAX(most, table->slice_rows[i + 1] - table->slice_rows[i]);
    return most;
}

static gboolean has_scalars(Dataset *dataset, const HipoSchema *bank, const BankTotal *total)
{
    if (!root_bank_is_single(bank))
        return FALSE;
    if (!total || total->rows == total->events)
        return TRUE;
    g_message("%s: an event has several rows of %s, so its branches in events.root are arrays",
              dataset_location(dataset), bank->name);
    return FALSE;
}

GArray *root_branches_new(Dataset *dataset, const GPtrArray *tables, const BankTotal *totals)
{
    const HipoDictionary *dictionary = dataset_dictionary(dataset);
    guint n_banks = hipo_dictionary_count(dictionary);
    g_autoptr(Names) names = names_of_dataset(dictionary, TRUE);
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(Candidate));
    Branch counter = {
        .kind = BRANCH_COUNTER, .column = {COLUMN_OFFSETS}, .type = HIPO_INT32, .length = 1};
    for (guint i = 0; i < n_banks; i++, counter.bank_index++) {
        counter.bank = hipo_dictionary_at(dictionary, i);
        gboolean is_single = has_scalars(dataset, counter.bank, totals ? &totals[i] : NULL);
        counter.most_rows = tables ? most_rows(tables->pdata[i]) : G_MAXUINT64;
        counter.most_rows = is_single ? 1 : counter.most_rows;
        propose_bank(candidates, counter, names_of_listed_bank(names, (int)i), is_single);
    }
    counter.bank = hipo_events_schema();
    counter.most_rows = 1;
    propose_bank(candidates, counter, counter.bank->name, TRUE);
    choose_names((Candidate *)candidates->data, candidates->len);

    GArray *branches = g_array_sized_new(FALSE, FALSE, sizeof(Branch), candidates->len);
    g_array_set_clear_func(branches, branch_clear);
    for (guint i = 0; i < candidates->len; i++)
        g_array_append_val(branches, g_array_index(candidates, Candidate, i).branch);
    return branches;
}
