/* Each format's columns, and where it puts their rows. */
#include "view/strands.h"

#include "view/format.h"
#include "view/parquet/layout.h"

static gboolean shows_one_column(const ViewSpec *spec)
{
    return spec->format == VIEW_RAW || spec->format == VIEW_NPY || spec->format == VIEW_TEXT;
}

static gboolean shows_rows(const ViewSpec *spec)
{
    return spec->format != VIEW_INFO && spec->format != VIEW_BANKS && spec->format != VIEW_SCHEMA;
}

static void add_column(ColumnSet *columns, const HipoSchema *bank, ColumnId id)
{
    BankPart part = column_part(bank, id);
    if (part.bank)
        column_set_add(columns, part.bank, part.part);
}

static void add_bank(ColumnSet *columns, const HipoSchema *bank)
{
    for (guint i = 0; i < format_table_width(bank); i++)
        add_column(columns, bank, format_table_column(i));
}

void strands_add_columns(const ViewSpec *spec, ColumnSet *columns)
{
    if (shows_one_column(spec)) {
        add_column(columns, spec->bank, spec->column);
    } else if (shows_rows(spec) && spec->bank) {
        add_bank(columns, spec->bank);
    } else if (shows_rows(spec)) {
        const HipoDictionary *banks = dataset_dictionary(spec->dataset);
        for (guint i = 0; i < hipo_dictionary_count(banks); i++)
            add_bank(columns, hipo_dictionary_at(banks, i));
        add_bank(columns, hipo_events_schema());
    }
}

const Table *strands_table(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    gboolean counts_events = !spec->bank || !shows_rows(spec) ||
                             (shows_one_column(spec) && spec->column.kind == COLUMN_OFFSETS);
    g_autoptr(Request) hint = dataset_request(spec->dataset, spec->user);
    return table_count(spec->dataset, counts_events ? hipo_events_schema() : spec->bank, hint,
                       cancel, error);
}

/* From the end of the last strand up to a position. */
static void add_strand(GArray *strands, guint64 end, guint64 first_row, guint64 rows)
{
    const Strand *last = strands->len ? &g_array_index(strands, Strand, strands->len - 1) : NULL;
    guint64 position = last ? last->position + last->size : 0;
    g_array_append_vals(strands, &(Strand){position, end - position, first_row, rows}, 1);
}

static void add_chunks(GArray *strands, const Table *table)
{
    g_autoptr(Layout) layout =
        layout_of_table(table, table_count(table->dataset, hipo_events_schema(), NULL, NULL, NULL));
    layout_place(layout, NULL); /* as it has for the view's size */
    add_strand(strands, layout->positions[0], 0, 0);
    guint64 end = layout->positions[0];
    for (gsize i = 0; i < layout->n_groups * layout->n_leaves; i++) {
        Chunk chunk =
            layout_chunk(layout, i / layout->n_leaves, &layout->leaves[i % layout->n_leaves]);
        add_strand(strands, end += chunk_size(&chunk), chunk.first_row, chunk.rows);
    }
}

/* Rows of equal width, after a header and before the last of the offsets. */
static void add_rows(GArray *strands, const ViewSpec *spec, guint64 rows, guint64 size)
{
    guint64 trailing = shows_one_column(spec) && spec->column.kind == COLUMN_OFFSETS;
    guint64 lines = rows + trailing + (spec->format == VIEW_TABLE_TEXT);
    guint64 width = spec->format == VIEW_NPY ? column_type(spec->bank, spec->column)->width
                                             : size / MAX(lines, 1);
    add_strand(strands, size - (rows + trailing) * width, 0, 0);
    add_strand(strands, size - trailing * width, 0, rows);
}

GArray *strands_new(const ViewSpec *spec, const Table *table, guint64 size)
{
    GArray *strands = g_array_new(FALSE, FALSE, sizeof(Strand));
    if (shows_one_column(spec) || spec->format == VIEW_TABLE_TEXT)
        add_rows(strands, spec, table->rows, size);
    else if (spec->format == VIEW_PARQUET)
        add_chunks(strands, table);
    else if (shows_rows(spec))
        add_strand(strands, size, 0, table->rows);
    add_strand(strands, size, table->rows, 0);
    return strands;
}
