/* Checking that the columns of a bank agree, and comparing them. */
#include "engine/compute/rows.h"

#include <string.h>

#include "hipo/error.h"

gboolean rows_open(Rows *rows, const Inputs *inputs, const HipoSchema *bank, GError **error)
{
    Input input = {0};
    if (!inputs->get(inputs->data, bank, PART_OFFSETS, &input, error))
        return FALSE;
    guint32 *offsets = g_new0(guint32, inputs->events + 1);
    for (guint32 e = 0; input.offsets && e <= inputs->events; e++)
        offsets[e] = input.offsets[e] - input.offsets[0];
    *rows = (Rows){inputs, offsets, offsets[inputs->events]};
    return TRUE;
}

void rows_clear(Rows *rows)
{
    g_free(rows->offsets);
}

gconstpointer rows_column(Rows *rows, const HipoSchema *bank, guint column, GError **error)
{
    const Inputs *inputs = rows->inputs;
    Input input = {0};
    if (!inputs->get(inputs->data, bank, part_of_column(column), &input, error))
        return NULL;
    /* The columns may come from different reads, perhaps by different daemons. */
    if (input.offsets && input.offsets[inputs->events] - input.offsets[0] == rows->count)
        return input.values + (gsize)input.offsets[0] * bank->columns[column].width;
    g_set_error(error, HIPO_ERROR, HIPO_ERROR_DAMAGED, "its rows of %s are not those counted",
                bank->name);
    return NULL;
}

static void narrow_by_number(const Rows *rows, const Comparison *comparison, guint8 *flags)
{
    for (guint32 e = 0; e < rows->inputs->events; e++)
        for (guint32 row = rows->offsets[e]; row < rows->offsets[e + 1]; row++)
            flags[row] &= comparison_holds(comparison, row - rows->offsets[e]);
}

guint8 *rows_compare(Rows *rows, const HipoSchema *bank, const GArray *comparisons, GError **error)
{
    g_autofree guint8 *flags = memset(g_malloc(rows->count + 1), 1, rows->count);
    for (guint i = 0; i < comparisons->len && rows->count > 0; i++) {
        const Comparison *comparison = comparisons_at(comparisons, i);
        if (comparison->subject == SUBJECT_ROW) {
            narrow_by_number(rows, comparison, flags);
            continue;
        }
        gconstpointer values = rows_column(rows, bank, comparison->column, error);
        if (!values)
            return NULL;
        comparison_narrow(comparison, values, rows->count, flags);
    }
    return g_steal_pointer(&flags);
}
