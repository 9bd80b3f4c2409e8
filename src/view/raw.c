/* A column's values as they are, alone or behind a NumPy header. */
#include "view/format.h"
#include "view/values.h"

#include <string.h>

/* Immutable. */
typedef struct {
    Reader *reader;
    Column *column;
    gsize header_size;
    guint8 header[NPY_HEADER_SIZE];
} Raw;

static gsize header_size(const ViewSpec *spec)
{
    return spec->format == VIEW_NPY ? NPY_HEADER_SIZE : 0;
}

void view_npy_header(const ViewSpec *spec, guint64 file_size, guint8 *header)
{
    const HipoColumn *column = column_type(spec->bank, spec->column);
    guint64 rows = (file_size - NPY_HEADER_SIZE) / column->width;
    /* The magic, version 1.0, and the 16-bit length of the rest. */
    static const guint8 prefix[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_SIZE - 10, 0};
    guint size = hipo_type_size(column->type);
    char kind = format_dtype(column->type)[0];
    g_autofree char *shape =
        column->is_array ? g_strdup_printf("%" G_GUINT64_FORMAT ", %u", rows, column->length)
                         : g_strdup_printf("%" G_GUINT64_FORMAT ",", rows);
    g_autofree char *text =
        g_strdup_printf("{'descr': '%c%c%u', 'fortran_order': False, 'shape': (%s), }",
                        size == 1 ? '|' : '<', kind, size, shape);

    memcpy(header, prefix, sizeof prefix);
    g_snprintf((char *)header + sizeof prefix, NPY_HEADER_SIZE - sizeof prefix, "%-*s",
               NPY_HEADER_SIZE, text);
    header[NPY_HEADER_SIZE - 1] = '\n';
}

static gboolean raw_size(const ViewSpec *spec, guint64 *size, Cancel *cancel, GError **error)
{
    guint64 rows;
    if (!format_count_rows(spec, &rows, cancel, error))
        return FALSE;
    *size = header_size(spec) + rows * column_type(spec->bank, spec->column)->width;
    return TRUE;
}

static gpointer raw_open(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    const Table *table = format_table(spec, cancel, error);
    if (!table)
        return NULL;

    Raw *raw = g_new0(Raw, 1);
    raw->reader = format_reader(spec);
    raw->column = reader_column(raw->reader, table, spec->column);
    if (table->rows == 0 && !spec->table)
        column_note_in_loop(raw->column, TRUE);
    raw->header_size = header_size(spec);
    if (raw->header_size > 0)
        view_npy_header(spec, NPY_HEADER_SIZE + raw->column->rows * raw->column->type->width,
                        raw->header);
    return raw;
}

static gboolean read_values(const Raw *raw, guint64 position, gsize length, guint8 *bytes,
                            Cancel *cancel, GError **error)
{
    return values_read(raw->column, hipo_type_size(raw->column->type->type), position, length,
                       bytes, cancel, error);
}

static gboolean raw_read(gpointer state, guint64 position, gsize length, guint8 *bytes,
                         Cancel *cancel, GError **error)
{
    const Raw *raw = state;
    if (position >= raw->header_size)
        return read_values(raw, position - raw->header_size, length, bytes, cancel, error);

    gsize in_header = MIN(length, raw->header_size - position);
    memcpy(bytes, raw->header + position, in_header);
    return read_values(raw, 0, length - in_header, bytes + in_header, cancel, error);
}

static gboolean raw_lend(gpointer state, guint64 position, gsize length, Loan *loan)
{
    const Raw *raw = state;
    gsize width = raw->column->type->width;
    return position >= raw->header_size && (position - raw->header_size) % width == 0 &&
           length % width == 0 &&
           column_lend(raw->column, (position - raw->header_size) / width, length / width, loan);
}

static void raw_free(gpointer state)
{
    Raw *raw = state;
    reader_free(raw->reader);
    g_free(raw);
}

const Format raw_format = {format_rows_are_known, raw_size, raw_open, raw_read, raw_free, raw_lend};
