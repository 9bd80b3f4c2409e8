/* Cuts a table or a dataset into row groups, and positions their chunks. */
#include "view/parquet/layout.h"

#include "base/search.h"
#include "hipo/error.h"
#include "view/format.h"

/* A reader goes through a group once for each column, so its columns must stay in memory meanwhile:
 * at memory=128M, beside those of a second thread and the readahead. Smaller groups would only
 * lengthen the footer, which readers parse whole. */
#define EVENTS_GROUP_BYTES (8U << 20)
#define TABLE_GROUP_BYTES (12U << 20)

/* In the first group a query shows its columns one by one, while the records are kept whole. That
 * of a table is one slice, since a MiB of a small bank would span many. */
#define EVENTS_FIRST_BYTES (1U << 20)

/* What a column of one slice takes in memory beside its values. */
#define COLUMN_OVERHEAD 64

/* Readers take some GB of memory for such a footer. Beyond it, the groups grow instead. */
#define EVENTS_MAX_CHUNKS 4000000

static Layout *layout_new(const Table *rows, guint n_banks, guint n_leaves)
{
    Layout *layout = g_new(Layout, 1);
    *layout = (Layout){.rows = rows,
                       .names = g_string_chunk_new(256),
                       .banks = g_new0(LayoutBank, n_banks),
                       .leaves = g_new(Leaf, n_leaves)};
    return layout;
}

void layout_free(Layout *layout)
{
    g_string_chunk_free(layout->names);
    g_free(layout->banks);
    g_free(layout->leaves);
    g_free(layout->group_slices);
    g_free(layout->positions);
    g_free(layout->footer_groups);
    g_free(layout);
}

static const char *keep_name(Layout *layout, const char *name)
{
    layout->names_size += strlen(name) + 1;
    return g_string_chunk_insert(layout->names, name);
}

/* To the last bank. */
static void add_leaf(Layout *layout, const Names *names, ColumnId id)
{
    LayoutBank *bank = &layout->banks[layout->n_banks - 1];
    if (bank->n_leaves++ == 0)
        bank->leaves = &layout->leaves[layout->n_leaves];
    layout->leaves[layout->n_leaves++] = (Leaf){bank, id, column_type(bank->table->bank, id),
                                                keep_name(layout, names_of_column(names, id))};
}

/* weights has the sum before each slice, and then the whole. A group ends with the slice that
 * brings it to the least weight, and so with an event. Only the one group of a file without rows
 * has no weight: Awkward takes no file without a group. */
static void cut_groups(Layout *layout, const guint64 *weights, guint64 first_least, guint64 least)
{
    gsize n_slices = layout->rows->n_slices;
    GArray *bounds = g_array_new(FALSE, FALSE, sizeof(guint64));
    guint64 slice = 0;
    for (guint64 step = first_least; bounds->len == 0 || weights[slice] < weights[n_slices];
         step = least) {
        g_array_append_val(bounds, slice);
        slice = search_first_above(weights, n_slices, weights[slice] + step - 1);
    }
    g_array_append_val(bounds, slice);
    layout->n_groups = bounds->len - 1;
    layout->n_runs = layout->n_groups * layout->n_banks;
    layout->group_slices = (guint64 *)g_array_free(bounds, FALSE);
}

/* What a slice's offsets and columns of one bank take in memory, beside the values. */
static guint64 overhead(const HipoSchema *bank, guint64 events)
{
    return events * sizeof(guint32) + (guint64)bank->n_columns * COLUMN_OVERHEAD;
}

guint64 layout_weight(const HipoSchema *bank, guint64 rows, guint64 events)
{
    return rows > 0 ? rows * bank->row_width + overhead(bank, events) : 0;
}

guint64 layout_least_weight(gsize group)
{
    return group == 0 ? 1 : TABLE_GROUP_BYTES;
}

static void cut_table(Layout *layout, const Table *events)
{
    const Table *table = layout->rows;
    g_autofree guint64 *weights = g_new0(guint64, table->n_slices + 1);
    for (gsize i = 0; i < table->n_slices; i++)
        weights[i + 1] = weights[i] + layout_weight(table->bank, table_rows_in(table, i),
                                                    table_rows_in(events, i));
    cut_groups(layout, weights, layout_least_weight(0), layout_least_weight(1));
}

Layout *layout_of_table(const Table *table, const Table *events)
{
    guint width = format_table_width(table->bank);
    Layout *layout = layout_new(table, 1, width);
    layout->banks[layout->n_banks++].table = table;
    g_autoptr(Names) names = names_of_bank(table->bank);
    for (guint i = 0; i < width; i++)
        add_leaf(layout, names, format_table_column(i));
    if (events)
        cut_table(layout, events);
    else
        cut_groups(layout, table->slice_rows, 1, 1);
    return layout;
}

/* A struct needs a field, so a bank without columns gets _row. */
static void add_bank(Layout *layout, const Table *table, const char *name, const guint64 *filled)
{
    layout->banks[layout->n_banks++] = (LayoutBank){table, keep_name(layout, name), filled};
    g_autoptr(Names) names = names_of_bank(table->bank);
    for (guint c = 0; c < table->bank->n_columns; c++)
        add_leaf(layout, names, (ColumnId){COLUMN_VALUES, c});
    if (table->bank->n_columns == 0)
        add_leaf(layout, names, (ColumnId){COLUMN_ROW});
}

/* A slice weighs what its columns take in memory. Banks without any rows take none. */
static void cut_events(Layout *layout)
{
    gsize n_slices = layout->rows->n_slices;
    g_autofree guint64 *weights = g_new0(guint64, n_slices + 1);
    for (gsize slice = 0; slice < n_slices; slice++) {
        guint64 events = table_rows_in(layout->rows, slice);
        weights[slice + 1] = weights[slice];
        for (guint i = 0; events > 0 && i < layout->n_banks; i++) {
            const Table *table = layout->banks[i].table;
            if (table->rows > 0)
                weights[slice + 1] += table_rows_in(table, slice) * table->bank->row_width +
                                      overhead(table->bank, events);
        }
    }
    guint64 most_groups = MAX(EVENTS_MAX_CHUNKS / layout->n_leaves, 1);
    cut_groups(layout, weights, EVENTS_FIRST_BYTES,
               MAX(EVENTS_GROUP_BYTES, weights[n_slices] / most_groups));
}

Layout *layout_of_events(const GPtrArray *tables, const Census *census)
{
    const Table *events = tables->pdata[tables->len - 1];
    guint n_leaves = 0;
    for (guint i = 0; i < tables->len; i++)
        n_leaves += MAX(((const Table *)tables->pdata[i])->bank->n_columns, 1);
    Layout *layout = layout_new(events, tables->len, n_leaves);

    const HipoDictionary *dictionary = dataset_dictionary(events->dataset);
    g_autoptr(Names) names = names_of_dataset(dictionary, FALSE);
    for (guint i = 0; i < hipo_dictionary_count(dictionary); i++) {
        const Table *table = tables->pdata[layout->n_banks];
        if (table->bank == hipo_dictionary_at(dictionary, i))
            add_bank(layout, table, names_of_listed_bank(names, (int)i),
                     census->filled[layout->n_banks]);
    }
    add_bank(layout, events, names_of_listed_bank(names, NAMES_EVENTS_BANK), NULL);
    cut_events(layout);
    return layout;
}

gsize layout_memory(const Layout *layout)
{
    return sizeof *layout + layout->names_size + layout->n_banks * sizeof(LayoutBank) +
           layout->n_leaves * sizeof(Leaf) +
           (layout->n_runs + 2 * layout->n_groups) * sizeof(guint64);
}

static gboolean place_run(Layout *layout, gsize run, GError **error)
{
    const LayoutBank *bank = &layout->banks[run % layout->n_banks];
    layout->positions[run + 1] = layout->positions[run];
    for (guint i = 0; i < bank->n_leaves; i++) {
        Chunk chunk = layout_chunk(layout, run / layout->n_banks, &bank->leaves[i]);
        guint64 size = chunk_size(&chunk);
        layout->positions[run + 1] += size;
        if (chunk.filled && MAX(size, chunk_levels(&chunk)) > G_MAXINT32) {
            g_set_error(error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
                        "a page of %s would be larger than Parquet allows: select fewer events",
                        chunk.table->bank->name);
            return FALSE;
        }
    }
    return TRUE;
}

gboolean layout_place(Layout *layout, GError **error)
{
    layout->footer_groups = g_new(guint64, layout->n_groups + 1);
    layout->positions = g_new(guint64, layout->n_runs + 1);
    layout->positions[0] = PARQUET_MAGIC_SIZE;
    for (gsize run = 0; run < layout->n_runs; run++)
        if (!place_run(layout, run, error))
            return FALSE;
    return TRUE;
}

guint64 layout_first_row(const Layout *layout, gsize group)
{
    return layout->rows->slice_rows[layout->group_slices[group]];
}

Chunk layout_chunk(const Layout *layout, gsize group, const Leaf *leaf)
{
    const guint64 *slices = &layout->group_slices[group];
    const guint64 *rows = leaf->bank->table->slice_rows;
    return (Chunk){.table = leaf->bank->table,
                   .id = leaf->id,
                   .column = leaf->column,
                   .first_slice = slices[0],
                   .end_slice = slices[1],
                   .first_row = rows[slices[0]],
                   .rows = rows[slices[1]] - rows[slices[0]],
                   .filled = leaf->bank->filled,
                   .events = layout->rows};
}
