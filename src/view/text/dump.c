/* dump.txt: a few events for people to read. It is rendered whole, once for each dataset. */
#include "engine/core/error.h"
#include "engine/core/shares.h"
#include "hipo/error.h"
#include "view/escape.h"
#include "view/events.h"
#include "view/format.h"
#include "view/text/cell.h"

#include <string.h>

#define MAX_EVENTS 1000

/* What a value can take while its table is made: its cell in the text, and a copy. */
#define BYTES_PER_VALUE 64

typedef struct {
    const Table *table;
    char *name;
    Names *names;
} Bank;

typedef struct {
    GString *text;
    guint64 limit;
    Reader *reader;
    Cancel *cancel;
} Dump;

static void bank_clear(gpointer data)
{
    Bank *bank = data;
    g_free(bank->name);
    names_unref(bank->names);
}

/* Those that have rows, without _events. All that is going to be read joins the reader. */
static GArray *list_banks(const GPtrArray *tables, Reader *reader)
{
    const HipoDictionary *dictionary = dataset_dictionary(((Table *)tables->pdata[0])->dataset);
    g_autoptr(Names) names = names_of_dataset(dictionary, TRUE);
    GArray *banks = g_array_new(FALSE, FALSE, sizeof(Bank));
    g_array_set_clear_func(banks, bank_clear);
    for (guint i = 0; i < hipo_dictionary_count(dictionary); i++) {
        const Table *table = tables->pdata[i];
        if (table->rows == 0)
            continue;
        Bank bank = {table, escape_word(names_of_listed_bank(names, (int)i)),
                     names_of_bank(table->bank)};
        g_array_append_val(banks, bank);
        for (guint c = 1; c < format_table_width(table->bank); c++)
            reader_column(reader, table, format_table_column(c));
    }
    return banks;
}

/* Appends the column's name and then its cells to one line each, right-aligned. */
static gboolean add_column(const Dump *dump, const Bank *bank, ColumnId id, const guint64 rows[2],
                           GPtrArray *lines, GError **error)
{
    Column *column = reader_column(dump->reader, bank->table, id);
    const HipoColumn *type = column->type;
    g_autofree guint8 *values = g_malloc((rows[1] - rows[0]) * type->width);
    if (!column_read(column, rows[0], rows[1] - rows[0], values, dump->cancel, error))
        return FALSE;

    g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(cells, escape_word(names_of_column(bank->names, id)));
    for (const guint8 *value = values; cells->len < lines->len;) {
        GString *cell = g_string_new(NULL);
        for (guint32 i = 0; i < type->length; i++, value += hipo_type_size(type->type))
            cell_append_shortest(i ? g_string_append_c(cell, ',') : cell, type->type, value);
        g_ptr_array_add(cells, g_string_free(cell, FALSE));
    }

    glong width = 0;
    for (guint i = 0; i < cells->len; i++)
        width = MAX(width, g_utf8_strlen(cells->pdata[i], -1));
    for (guint i = 0; i < cells->len; i++)
        g_string_append_printf(lines->pdata[i], "  %*s%s",
                               (int)(width - g_utf8_strlen(cells->pdata[i], -1)), "",
                               (const char *)cells->pdata[i]);
    return TRUE;
}

static void string_free(gpointer string)
{
    g_string_free(string, TRUE);
}

static gboolean check_room(const Dump *dump, const HipoSchema *bank, guint64 rows, GError **error)
{
    guint64 values = 2; /* for _row and the line */
    for (guint c = 0; c < bank->n_columns; c++)
        values += bank->columns[c].length + strlen(bank->columns[c].name) / 8;
    if (dump->text->len + (rows + 1) * values * BYTES_PER_VALUE <= dump->limit)
        return TRUE;
    g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_MEMORY,
                "dump.txt may take %" G_GUINT64_FORMAT
                " bytes: raise memory=, or select fewer events or banks",
                dump->limit);
    return FALSE;
}

static gboolean add_bank(const Dump *dump, const Bank *bank, guint64 event, GError **error)
{
    guint64 rows[2];
    if (!column_read(reader_column(dump->reader, bank->table, (ColumnId){COLUMN_OFFSETS}), event, 2,
                     (guint8 *)rows, dump->cancel, error))
        return FALSE;
    if (rows[1] == rows[0])
        return TRUE;
    if (!check_room(dump, bank->table->bank, rows[1] - rows[0], error))
        return FALSE;

    g_autoptr(GPtrArray) lines = g_ptr_array_new_with_free_func(string_free);
    while (lines->len <= rows[1] - rows[0])
        g_ptr_array_add(lines, g_string_new(NULL));
    for (guint c = 1; c < format_table_width(bank->table->bank); c++)
        if (!add_column(dump, bank, format_table_column(c), rows, lines, error))
            return FALSE;
    g_string_append_printf(dump->text, "\n%s\n", bank->name);
    for (guint i = 0; i < lines->len; i++)
        g_string_append_printf(dump->text, "%s\n", ((GString *)lines->pdata[i])->str);
    return TRUE;
}

static gboolean add_heading(const Dump *dump, const Table *events, guint64 event, GError **error)
{
    g_string_append_printf(dump->text, "%s== event %" G_GUINT64_FORMAT, event ? "\n" : "", event);
    for (guint c = 0; c < events->bank->n_columns; c++) {
        Column *column = reader_column(dump->reader, events, (ColumnId){COLUMN_VALUES, c});
        guint8 value[sizeof(gint64)];
        if (!column_read(column, event, 1, value, dump->cancel, error))
            return FALSE;
        g_string_append_printf(dump->text, "  %s ", column->type->name);
        cell_append_shortest(dump->text, column->type->type, value);
    }
    g_string_append_c(dump->text, '\n');
    return TRUE;
}

static gboolean check_events(Dataset *dataset, Cancel *cancel, GError **error)
{
    const DatasetSummary *summary = dataset_summary(dataset, cancel, error);
    if (summary && summary->events > MAX_EVENTS)
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
                    "dump.txt shows at most %d events, and here are %" G_GUINT64_FORMAT
                    ": try @0-10/dump.txt",
                    MAX_EVENTS, summary->events);
    return summary && summary->events <= MAX_EVENTS;
}

/* The dataset owns the result. */
static gpointer dump_open(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    GString *known = dataset_recall(spec->dataset, &dump_format);
    if (known)
        return known;
    const GPtrArray *tables =
        check_events(spec->dataset, cancel, error) ? events_tables(spec, cancel, error) : NULL;
    if (!tables)
        return NULL;

    const Table *events = tables->pdata[tables->len - 1];
    g_autoptr(GString) text = g_string_new(NULL);
    g_autoptr(Reader) reader = reader_new(spec->dataset, spec->user, READER_FIXED);
    g_autoptr(GArray) banks = list_banks(tables, reader);
    Dump dump = {text, share_of(cache_limit(dataset_cache(spec->dataset)), SHARE_FOOTER), reader,
                 cancel};
    for (guint64 event = 0; event < events->rows; event++) {
        if (!add_heading(&dump, events, event, error))
            return NULL;
        for (guint i = 0; i < banks->len; i++)
            if (!add_bank(&dump, &g_array_index(banks, Bank, i), event, error))
                return NULL;
    }
    gsize size = text->allocated_len;
    return dataset_remember(spec->dataset, &dump_format, g_steal_pointer(&text), size, string_free);
}

static gboolean dump_size_is_known(const ViewSpec *spec)
{
    return dataset_recall(spec->dataset, &dump_format) != NULL;
}

static gboolean dump_size(const ViewSpec *spec, guint64 *size, Cancel *cancel, GError **error)
{
    const GString *text = dump_open(spec, cancel, error);
    if (text)
        *size = text->len;
    return text != NULL;
}

static gboolean dump_read(gpointer state, guint64 position, gsize length, guint8 *bytes,
                          G_GNUC_UNUSED Cancel *cancel, G_GNUC_UNUSED GError **error)
{
    memcpy(bytes, ((const GString *)state)->str + position, length);
    return TRUE;
}

static void dump_free(G_GNUC_UNUSED gpointer state)
{
}

const Format dump_format = {dump_size_is_known, dump_size, dump_open, dump_read, dump_free};
