/* A column or a whole table as lines of text.
 *
 * All lines of a view are equally long, a table's line of names included, so a byte position gives
 * its line and its cell by division. Each cell is followed by a tab, or by the line's end. */
#include "view/escape.h"
#include "view/format.h"
#include "view/text/cell.h"

#include <string.h>

/* The cells of one column within a line. */
typedef struct {
    ColumnId id;
    const HipoColumn *column;
    Column *values; /* NULL where only the size is needed */
    char *name;     /* in a table; otherwise NULL */
    gsize stride;   /* of a cell and the byte after it */
    guint64 end;    /* within the line */
} Field;

/* Immutable. */
typedef struct {
    Dataset *dataset;
    Reader *reader; /* NULL where only the size is needed */
    guint n_fields;
    Field *fields;
    guint64 line_size;
    guint header_lines;
    gsize row_width; /* of all fields' values */
} Text;

/* Room for a name that is escaped throughout, its index in an array, and a tab. */
#define CELL_MAX (3 * ESCAPE_NAME_MAX + 32)

static gsize write_label(char label[CELL_MAX], const Field *field, guint32 index)
{
    if (field->column->is_array)
        return g_snprintf(label, CELL_MAX, "%s[%u]", field->name, index);
    return g_strlcpy(label, field->name, CELL_MAX);
}

static void add_field(Text *text, const HipoSchema *bank, ColumnId column, const Names *names)
{
    Field *field = &text->fields[text->n_fields++];
    field->id = column;
    field->column = column_type(bank, column);

    gsize width = cell_width(field->column->type);
    if (names) {
        char label[CELL_MAX];
        field->name = escape_word(names_of_column(names, column));
        gsize label_width = write_label(label, field, field->column->length - 1);
        width = MAX(width, label_width);
    }
    field->stride = width + 1;
    text->line_size += (guint64)field->stride * field->column->length;
    text->row_width += field->column->width;
    field->end = text->line_size;
}

static Text *text_new(const ViewSpec *spec)
{
    gboolean is_table = spec->format == VIEW_TABLE_TEXT;
    guint n_fields = is_table ? format_table_width(spec->bank) : 1;
    Text *text = g_new0(Text, 1);
    text->dataset = spec->dataset;
    text->fields = g_new0(Field, n_fields);
    if (!is_table) {
        add_field(text, spec->bank, spec->column, NULL);
        return text;
    }

    g_autoptr(Names) names = names_of_bank(spec->bank);
    text->header_lines = 1;
    for (guint i = 0; i < n_fields; i++)
        add_field(text, spec->bank, format_table_column(i), names);
    return text;
}

static void text_free(gpointer state)
{
    Text *text = state;
    for (guint i = 0; i < text->n_fields; i++)
        g_free(text->fields[i].name);
    g_clear_pointer(&text->reader, reader_free);
    g_free(text->fields);
    g_free(text);
}

static gboolean text_size(const ViewSpec *spec, guint64 *size, Cancel *cancel, GError **error)
{
    guint64 rows;
    if (!format_count_rows(spec, &rows, cancel, error))
        return FALSE;
    Text *text = text_new(spec);
    *size = (text->header_lines + rows) * text->line_size;
    text_free(text);
    return TRUE;
}

static gpointer text_open(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    const Table *table = format_table(spec, cancel, error);
    if (!table)
        return NULL;
    Text *text = text_new(spec);
    text->reader = format_reader(spec);
    for (guint i = 0; i < text->n_fields; i++)
        text->fields[i].values = reader_column(text->reader, table, text->fields[i].id);
    return text;
}

/* One read. */
typedef struct {
    const Text *text;
    guint64 position;
    gsize length;
    char *bytes;
    guint64 first_row;
    guint8 **values; /* for each field, from first_row on */
} Range;

typedef struct {
    guint64 line;
    guint field;
    guint32 index; /* within an array */
} Cursor;

/* The cell that holds a position, and how many of its bytes come before that. */
static Cursor find_cell(const Text *text, guint64 position, gsize *skipped)
{
    Cursor at = {.line = position / text->line_size};
    guint64 in_line = position % text->line_size;
    guint64 start = 0;
    while (text->fields[at.field].end <= in_line)
        start = text->fields[at.field++].end;
    at.index = (in_line - start) / text->fields[at.field].stride;
    *skipped = (in_line - start) % text->fields[at.field].stride;
    return at;
}

/* Moves to the next cell, and returns the byte that stands between the two. */
static char advance(const Text *text, Cursor *at)
{
    if (++at->index < text->fields[at->field].column->length)
        return '\t';
    at->index = 0;
    if (++at->field < text->n_fields)
        return '\t';
    at->field = 0;
    at->line++;
    return '\n';
}

static void write_cell(const Range *range, const Cursor *at, char *cell)
{
    const Field *field = &range->text->fields[at->field];
    const HipoColumn *column = field->column;
    gsize width = field->stride - 1;

    if (at->line < range->text->header_lines) {
        char label[CELL_MAX];
        gsize length = write_label(label, field, at->index);
        memset(cell, ' ', width - length);
        memcpy(cell + width - length, label, length);
        return;
    }
    gsize row = at->line - range->text->header_lines - range->first_row;
    gsize offset = row * column->width + (gsize)at->index * hipo_type_size(column->type);
    cell_write(cell, width, column->type, range->values[at->field] + offset);
}

static void write_range(gpointer data)
{
    const Range *range = data;
    gsize skipped;
    Cursor at = find_cell(range->text, range->position, &skipped);

    for (gsize done = 0; done < range->length; skipped = 0) {
        gsize stride = range->text->fields[at.field].stride;
        gsize step = MIN(stride - skipped, range->length - done);
        char cut[CELL_MAX];
        char *cell = step == stride ? range->bytes + done : cut;

        write_cell(range, &at, cell);
        cell[stride - 1] = advance(range->text, &at);
        if (cell == cut)
            memcpy(range->bytes + done, cut + skipped, step);
        done += step;
    }
}

static gboolean text_read(gpointer state, guint64 position, gsize length, guint8 *bytes,
                          Cancel *cancel, GError **error)
{
    const Text *text = state;
    guint64 first_row = MAX(position / text->line_size, text->header_lines) - text->header_lines;
    guint64 end_row = (position + length - 1) / text->line_size + 1 - text->header_lines;
    gsize rows = end_row - first_row;

    gsize size = rows * text->row_width;
    guint8 *memory = format_alloc(text->dataset, size);
    g_autofree guint8 **values = g_new0(guint8 *, text->n_fields);
    gboolean read = TRUE;
    for (gsize i = 0, offset = 0; read && rows > 0 && i < text->n_fields; i++) {
        values[i] = memory + offset;
        read = column_read(text->fields[i].values, first_row, rows, values[i], cancel, error);
        offset += rows * text->fields[i].column->width;
    }

    if (read) {
        Range range = {text, position, length, (char *)bytes, first_row, values};
        workers_run_plain(dataset_workers(text->dataset), write_range, &range);
    }
    format_release(text->dataset, memory, size);
    return read;
}

const Format text_format = {format_rows_are_known, text_size, text_open, text_read, text_free};
