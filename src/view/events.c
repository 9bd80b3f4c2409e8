/* Counts the rows of all banks, for the events files. */
#include "view/events.h"

static const char tables_key;

/* Most banks of a dictionary have no rows. Their tables share one list of zeros. */
typedef struct {
    GPtrArray *tables;
    Table *empty; /* room for each bank */
    guint64 *zeros;
} Tables;

static void tables_free(Tables *all)
{
    g_ptr_array_unref(all->tables);
    g_free(all->empty);
    g_free(all->zeros);
    g_free(all);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tables, tables_free)

/* totals is NULL where the banks are declared, as those are few. */
static gboolean needs_count(const BankTotal *totals, guint bank)
{
    return !totals || totals[bank].rows > 0;
}

gboolean events_are_counted(const ViewSpec *spec)
{
    Dataset *dataset = spec->dataset;
    if (dataset_recall(dataset, &tables_key))
        return TRUE;
    g_autofree BankTotal *totals = NULL;
    if (!dataset_is_declared(dataset) && !(totals = table_known_totals(dataset)))
        return FALSE;
    const HipoDictionary *banks = dataset_dictionary(dataset);
    for (guint i = 0; i < hipo_dictionary_count(banks); i++)
        if (needs_count(totals, i) && !table_is_counted(dataset, hipo_dictionary_at(banks, i)))
            return FALSE;
    return table_is_counted(dataset, hipo_events_schema());
}

/* Gives a table to each bank that has none yet. Returns the memory that all this takes. */
static gsize add_empty_tables(Tables *all, const Table *events)
{
    const HipoDictionary *banks = dataset_dictionary(events->dataset);
    all->empty = g_new(Table, all->tables->len);
    all->zeros = g_new0(guint64, events->n_slices + 1);
    for (guint i = 0; i < all->tables->len; i++) {
        if (all->tables->pdata[i])
            continue;
        Table *table = all->tables->pdata[i] = &all->empty[i];
        *table = *events;
        table->bank = hipo_dictionary_at(banks, i);
        table->rows = 0;
        table->slice_rows = all->zeros;
    }
    return all->tables->len * (sizeof(Table) + sizeof(gpointer)) +
           events->n_slices * sizeof(guint64);
}

const GPtrArray *events_tables(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    Dataset *dataset = spec->dataset;
    const Tables *known = dataset_recall(dataset, &tables_key);
    if (known)
        return known->tables;

    g_autoptr(Request) hint = dataset_request(dataset, spec->user);
    g_autofree BankTotal *totals = NULL;
    if (!dataset_is_declared(dataset) && !(totals = table_totals(dataset, hint, cancel, error)))
        return NULL;

    /* A record at the edge of a range is then inflated for all banks at once. */
    const HipoDictionary *banks = dataset_dictionary(dataset);
    guint n_banks = hipo_dictionary_count(banks);
    for (guint i = 0; i < n_banks; i++)
        if (needs_count(totals, i))
            column_set_add(hint->declared, hipo_dictionary_at(banks, i), PART_OFFSETS);

    g_autoptr(Tables) all = g_new0(Tables, 1);
    all->tables = g_ptr_array_new();
    g_ptr_array_set_size(all->tables, (gint)n_banks + 1);
    for (guint i = 0; i <= n_banks; i++) {
        const HipoSchema *bank = i < n_banks ? hipo_dictionary_at(banks, i) : hipo_events_schema();
        if ((i == n_banks || needs_count(totals, i)) &&
            !(all->tables->pdata[i] = (gpointer)table_count(dataset, bank, hint, cancel, error)))
            return NULL;
    }
    gsize size = add_empty_tables(all, all->tables->pdata[n_banks]);
    known = dataset_remember(dataset, &tables_key, g_steal_pointer(&all), size,
                             (GDestroyNotify)tables_free);
    return known->tables;
}

const Census *events_census(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    const GPtrArray *tables = events_tables(spec, cancel, error);
    if (!tables)
        return NULL;
    g_autoptr(Request) hint = dataset_request(spec->dataset, spec->user);
    return census_take(tables, hint, spec->user, cancel, error);
}

gboolean events_census_is_known(const ViewSpec *spec)
{
    const GPtrArray *tables = events_are_counted(spec) ? events_tables(spec, NULL, NULL) : NULL;
    return tables && census_take(tables, NULL, spec->user, NULL, NULL);
}

gboolean events_read_offsets(Column *offsets, const Table *events, gsize slice, guint64 first,
                             gsize count, guint64 *rows, Cancel *cancel, GError **error)
{
    rows[count] = offsets->table->slice_rows[slice + 1];
    return column_read(offsets, first, MIN(count + 1, events->slice_rows[slice + 1] - first),
                       (guint8 *)rows, cancel, error);
}
