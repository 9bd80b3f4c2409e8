/* Hands each call on a view to its format. */
#include "view/view.h"

#include "view/format.h"
#include "view/hipo/hipo.h"
#include "view/parquet/parquet.h"
#include "view/root/root.h"

#define STEPS_IN_MEMORY 256

/* Immutable. */
struct View {
    ViewSpec spec;
    gpointer state;
};

static const Format *format_of(const ViewSpec *spec)
{
    static const Format *const formats[] = {
        [VIEW_INFO] = &info_format,
        [VIEW_BANKS] = &banks_format,
        [VIEW_SCHEMA] = &schema_format,
        [VIEW_RAW] = &raw_format,
        [VIEW_NPY] = &raw_format,
        [VIEW_TEXT] = &text_format,
        [VIEW_TABLE_TEXT] = &text_format,
        [VIEW_PARQUET] = &parquet_format,
        [VIEW_HIPO] = &hipo_format,
        [VIEW_DUMP] = &dump_format,
        [VIEW_EVENTS_PARQUET] = &parquet_format,
        [VIEW_ROOT] = &root_format,
        [VIEW_STREAM_ROOT] = &root_format,
    };
    return formats[spec->format];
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

void view_add_columns(const ViewSpec *spec, ColumnSet *columns)
{
    if (spec->format == VIEW_RAW || spec->format == VIEW_NPY || spec->format == VIEW_TEXT) {
        add_column(columns, spec->bank, spec->column);
    } else if (spec->format == VIEW_TABLE_TEXT || spec->format == VIEW_PARQUET) {
        add_bank(columns, spec->bank);
    } else if (spec->format == VIEW_ROOT || spec->format == VIEW_EVENTS_PARQUET) {
        const HipoDictionary *banks = dataset_dictionary(spec->dataset);
        for (guint i = 0; i < hipo_dictionary_count(banks); i++)
            add_bank(columns, hipo_dictionary_at(banks, i));
        add_bank(columns, hipo_events_schema());
    }
}

/* A schema does not depend on the data, and a few slices were checked when they were counted. */
static gboolean check_sound(const ViewSpec *spec, GError **error)
{
    return spec->format == VIEW_SCHEMA || spec->table || dataset_check_sound(spec->dataset, error);
}

gboolean view_size_is_known(const ViewSpec *spec)
{
    return check_sound(spec, NULL) && format_of(spec)->size_is_known(spec);
}

gboolean view_size(const ViewSpec *spec, guint64 *size, Cancel *cancel, GError **error)
{
    return check_sound(spec, error) && format_of(spec)->size(spec, size, cancel, error);
}

View *view_open(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    if (!check_sound(spec, error))
        return NULL;
    g_autoptr(View) view = g_new0(View, 1);
    view->spec = *spec;
    dataset_ref(spec->dataset);
    view->state = format_of(spec)->open(&view->spec, cancel, error);
    return view->state ? g_steal_pointer(&view) : NULL;
}

void view_free(View *view)
{
    if (view->state)
        format_of(&view->spec)->free(view->state);
    dataset_unref(view->spec.dataset);
    g_free(view);
}

gboolean view_is_column(const View *view)
{
    return format_of(&view->spec) == &raw_format;
}

gboolean view_is_parquet(const View *view)
{
    return format_of(&view->spec) == &parquet_format;
}

/* These formats need about as much scratch memory as they fill, for each of a dozen readers. */
static gsize largest_step(const ViewSpec *spec)
{
    if (format_of(spec) != &text_format && format_of(spec) != &hipo_format)
        return G_MAXSIZE;
    return cache_limit(dataset_cache(spec->dataset)) / STEPS_IN_MEMORY;
}

gboolean view_read(View *view, guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                   GError **error)
{
    const Format *format = format_of(&view->spec);
    for (gsize done = 0, step; done < length; done += step) {
        step = MIN(length - done, largest_step(&view->spec));
        if (!format->read(view->state, position + done, step, bytes + done, cancel, error))
            return FALSE;
    }
    return TRUE;
}

gboolean view_lend(View *view, guint64 position, gsize length, Loan *loan)
{
    const Format *format = format_of(&view->spec);
    return length > 0 && format->lend && format->lend(view->state, position, length, loan);
}
