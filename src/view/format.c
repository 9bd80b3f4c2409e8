/* What the formats share. */
#include "view/format.h"

#include <string.h>

#include "engine/core/error.h"
#include "engine/core/shares.h"

static const ColumnId join_keys[] = {{COLUMN_ENTRY}, {COLUMN_ROW}};

guint format_table_width(const HipoSchema *bank)
{
    return G_N_ELEMENTS(join_keys) + bank->n_columns;
}

ColumnId format_table_column(guint index)
{
    if (index < G_N_ELEMENTS(join_keys))
        return join_keys[index];
    return (ColumnId){COLUMN_VALUES, index - G_N_ELEMENTS(join_keys)};
}

const char *format_dtype(HipoType type)
{
    static const char *const dtypes[] = {
        [HIPO_INT8] = "int8",     [HIPO_INT16] = "int16",     [HIPO_INT32] = "int32",
        [HIPO_INT64] = "int64",   [HIPO_FLOAT32] = "float32", [HIPO_FLOAT64] = "float64",
        [HIPO_UINT32] = "uint32",
    };
    return dtypes[type];
}

static gboolean shows_offsets(const ViewSpec *spec)
{
    return spec->format != VIEW_TABLE_TEXT && spec->column.kind == COLUMN_OFFSETS;
}

static gboolean has_a_row_for_each_event(const ViewSpec *spec)
{
    return shows_offsets(spec) || spec->bank->id == HIPO_ID_EVENTS;
}

gboolean format_rows_are_known(const ViewSpec *spec)
{
    if (has_a_row_for_each_event(spec))
        return dataset_is_ready(spec->dataset);
    return table_is_counted(spec->dataset, spec->bank);
}

const Table *format_table(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    if (spec->table)
        return spec->table;
    g_autoptr(Request) hint = dataset_request(spec->dataset, spec->user);
    if (spec->format == VIEW_TABLE_TEXT)
        column_set_add_bank(hint->columns, spec->bank);
    else if (spec->format != VIEW_PARQUET) /* whose reader takes any of the columns */
        column_hint(hint, spec->bank, spec->column);
    return table_count(spec->dataset, spec->bank, hint, cancel, error);
}

Reader *format_reader(const ViewSpec *spec)
{
    return spec->reader ? reader_borrow(spec->reader)
                        : reader_new(spec->dataset, spec->user, READER_FIXED);
}

gboolean format_count_rows(const ViewSpec *spec, guint64 *rows, Cancel *cancel, GError **error)
{
    if (has_a_row_for_each_event(spec) && !spec->table) {
        const DatasetSummary *summary = dataset_summary(spec->dataset, cancel, error);
        if (!summary)
            return FALSE;
        *rows = summary->events + (shows_offsets(spec) ? 1 : 0);
        return TRUE;
    }
    const Table *table = format_table(spec, cancel, error);
    if (!table)
        return FALSE;
    *rows = shows_offsets(spec) ? table->events + 1 : table->rows;
    return TRUE;
}

gboolean format_size_is_always_known(G_GNUC_UNUSED const ViewSpec *spec)
{
    return TRUE;
}

gboolean format_check_layout(Dataset *dataset, const char *file, guint64 size, GError **error)
{
    guint64 limit = share_of(cache_limit(dataset_cache(dataset)), SHARE_FOOTER);
    if (size > limit)
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_MEMORY,
                    "the layout of %s takes %" G_GUINT64_FORMAT " bytes, and %" G_GUINT64_FORMAT
                    " are allowed: raise memory=, or select fewer events or banks",
                    file, size, limit);
    return size <= limit;
}

guint8 *format_alloc(Dataset *dataset, gsize size)
{
    cache_reserve(dataset_cache(dataset), size);
    return g_malloc(size);
}

void format_release(Dataset *dataset, guint8 *bytes, gsize size)
{
    g_free(bytes);
    cache_charge(dataset_cache(dataset), -(gssize)size);
}

typedef struct {
    Dataset *dataset;
    char *text;
    gsize size;
} Whole;

gpointer format_whole_new(const ViewSpec *spec, char *text)
{
    Whole *whole = g_new(Whole, 1);
    whole->dataset = spec->dataset;
    whole->text = text;
    whole->size = strlen(text);
    cache_charge(dataset_cache(whole->dataset), (gssize)whole->size);
    return whole;
}

gboolean format_whole_read(gpointer state, guint64 position, gsize length, guint8 *bytes,
                           G_GNUC_UNUSED Cancel *cancel, G_GNUC_UNUSED GError **error)
{
    const Whole *whole = state;
    memcpy(bytes, whole->text + position, length);
    return TRUE;
}

void format_whole_free(gpointer state)
{
    Whole *whole = state;
    format_release(whole->dataset, (guint8 *)whole->text, whole->size);
    g_free(whole);
}
