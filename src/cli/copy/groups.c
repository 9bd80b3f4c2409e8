/* Where a column lies in its group is known only once the group is full. Until then its values wait
 * in a hidden file, the spool: slice after slice, and in each slice column after column. */
#include "cli/copy/groups.h"

#include "view/parquet/footer.h"
#include "view/values.h"

struct Groups {
    Context *context;
    ViewSpec spec;
    ViewSpec step;
    ViewSpec step_events;
    Layout *model; /* of a table without rows, for its leaves */

    const Output *output;
    guint64 size;
    GArray *first_rows; /* of each group that is written, and then of the open one */

    Output *spool;
    guint64 spool_size;
    GArray *spooled; /* the rows of each slice in it */
    guint64 weight;
    guint64 row_size;   /* in it, of all columns */
    guint64 row_offset; /* of the column that is being written */
};

static gboolean append(Groups *groups, const guint8 *bytes, gsize length, GError **error)
{
    groups->size += length;
    context_advance(groups->context, (Progress){.bytes_done = length});
    return output_write(groups->output, groups->size - length, length, bytes, error);
}

/* The slices of this table are the groups that are written. */
static Table table_of(const Groups *groups)
{
    const guint64 *rows = (const guint64 *)groups->first_rows->data;
    gsize count = groups->first_rows->len - 1;
    return (Table){
        .bank = groups->spec.bank, .rows = rows[count], .n_slices = count, .slice_rows = rows};
}

Groups *groups_new(Context *context, const ViewSpec *spec, const char *path, const Output *output,
                   GError **error)
{
    Groups *groups = g_new(Groups, 1);
    *groups = (Groups){context,
                       *spec,
                       .output = output,
                       .first_rows = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(guint64)), 1),
                       .spool = output_new(context->outputs, path, error),
                       .spooled = g_array_new(FALSE, FALSE, sizeof(guint64))};
    Table empty = table_of(groups);
    groups->model = layout_of_table(&empty, NULL);
    for (guint i = 0; i < groups->model->n_leaves; i++)
        groups->row_size += chunk_row_size(groups->model->leaves[i].column);
    if (groups->spool && append(groups, (const guint8 *)PARQUET_MAGIC, PARQUET_MAGIC_SIZE, error))
        return groups;
    groups_free(groups);
    return NULL;
}

void groups_free(Groups *groups)
{
    g_clear_pointer(&groups->spool, output_free);
    g_array_unref(groups->spooled);
    g_array_unref(groups->first_rows);
    layout_free(groups->model);
    g_free(groups);
}

static gboolean read_spool(const Chunk *chunk, Range range, GError **error)
{
    const Groups *groups = chunk->data;
    guint64 start = 0;
    for (guint i = 0; range.length > 0; i++) {
        guint64 rows = g_array_index(groups->spooled, guint64, i);
        Range part = range_take(&range, rows * chunk_row_size(chunk->column));
        guint64 position = start + rows * groups->row_offset + part.position;
        if (part.length > 0 &&
            !output_read(groups->spool, position, part.length, part.bytes, error))
            return FALSE;
        start += rows * groups->row_size;
    }
    return TRUE;
}

static gboolean write_group(Groups *groups, guint8 *bytes, GError **error)
{
    Chunk chunk = {
        .rows = groups->spool_size / groups->row_size, .read_values = read_spool, .data = groups};
    groups->row_offset = 0;
    for (guint i = 0; i < groups->model->n_leaves; i++) {
        chunk.column = groups->model->leaves[i].column;
        for (guint64 at = 0, size = chunk_size(&chunk); at < size; at += ORIGINAL_MAX_READ) {
            Range range = {at, MIN(size - at, ORIGINAL_MAX_READ), bytes};
            if (!chunk_read(&chunk, NULL, range, NULL, error) ||
                !append(groups, bytes, range.length, error))
                return FALSE;
        }
        groups->row_offset += chunk_row_size(chunk.column);
    }
    g_array_append_vals(groups->first_rows, &(guint64){table_of(groups).rows + chunk.rows}, 1);
    g_array_set_size(groups->spooled, 0);
    groups->spool_size = groups->weight = 0;
    return TRUE;
}

static gboolean spool_column(Groups *groups, ColumnId id, gsize slice, guint8 *bytes,
                             GError **error)
{
    Column column = reader_column_of(groups->step.reader, groups->step.table, id);
    guint64 width = chunk_row_size(column.type);
    guint64 end = column.table->slice_rows[slice + 1] * width;
    for (guint64 at = column.table->slice_rows[slice] * width; at < end; at += ORIGINAL_MAX_READ) {
        gsize length = MIN(end - at, ORIGINAL_MAX_READ);
        if (!values_read(&column, chunk_value_size(column.type), at, length, bytes,
                         groups->context->caller.cancel, error) ||
            !output_write(groups->spool, groups->spool_size, length, bytes, error))
            return FALSE;
        groups->spool_size += length;
    }
    return TRUE;
}

gboolean groups_take_step(Groups *groups, Walk *walk, GError **error)
{
    groups->step = groups->spec;
    groups->step_events = (ViewSpec){.bank = hipo_events_schema()};
    return walk_narrow(walk, &groups->step, error) &&
           walk_narrow(walk, &groups->step_events, error);
}

gboolean groups_write_step(Groups *groups, GError **error)
{
    const Table *table = groups->step.table;
    g_autofree guint8 *bytes = g_malloc(ORIGINAL_MAX_READ);
    for (gsize slice = 0; slice < table->n_slices; slice++) {
        guint64 rows = table_rows_in(table, slice);
        if (rows == 0)
            continue;
        for (guint i = 0; i < groups->model->n_leaves; i++)
            if (!spool_column(groups, groups->model->leaves[i].id, slice, bytes, error))
                return FALSE;
        g_array_append_val(groups->spooled, rows);
        groups->weight +=
            layout_weight(table->bank, rows, table_rows_in(groups->step_events.table, slice));
        if (groups->weight >= layout_least_weight(groups->first_rows->len - 1) &&
            !write_group(groups, bytes, error))
            return FALSE;
    }
    return TRUE;
}

gboolean groups_finish(Groups *groups, GError **error)
{
    g_autofree guint8 *bytes = g_malloc(ORIGINAL_MAX_READ);
    if (groups->spool_size > 0 && !write_group(groups, bytes, error))
        return FALSE;
    Table table = table_of(groups);
    g_autoptr(Layout) layout = layout_of_table(&table, NULL);
    if (!layout_place(layout, error) || !footer_measure(layout, error))
        return FALSE;
    for (guint64 at = 0; at < layout->footer_size; at += ORIGINAL_MAX_READ) {
        Range range = {at, MIN(layout->footer_size - at, ORIGINAL_MAX_READ), bytes};
        footer_read(layout, range);
        if (!append(groups, bytes, range.length, error))
            return FALSE;
    }
    return TRUE;
}
