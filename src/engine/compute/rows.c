/* Stored and joined columns of some rows, and comparisons on those. Each takes time in proportion
 * to the rows. They call each other as deeply as joins of joined columns nest. */
#include "engine/compute/rows.h"

#include <string.h>

#include "engine/compute/momentum.h"
#include "engine/core/error.h"
#include "hipo/error.h"

#define NO_ROW G_MAXUINT32

/* For a joined column that is joined again, in one record. Only long arrays come near it. */
#define MAX_COMPUTED_BYTES ((gsize)256 << 20)

Rows rows_of(const Inputs *inputs, const guint32 *offsets)
{
    guint32 *own = g_new(guint32, inputs->events + 1);
    for (guint32 e = 0; e <= inputs->events; e++)
        own[e] = offsets ? offsets[e] - offsets[0] : 0;
    return (Rows){inputs, own, own[inputs->events]};
}

gboolean rows_open(Rows *rows, const Inputs *inputs, const HipoSchema *bank, GError **error)
{
    Input input = {0};
    if (!inputs->get(inputs->data, bank, PART_OFFSETS, &input, error))
        return FALSE;
    *rows = rows_of(inputs, input.offsets);
    return TRUE;
}

void rows_clear(Rows *rows)
{
    g_free(rows->computed);
    g_free(rows->offsets);
}

static gconstpointer joined_column(Rows *rows, const HipoColumn *column, GError **error)
{
    gsize size = (gsize)rows->count * column->width;
    if (size > MAX_COMPUTED_BYTES) {
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                    "%s is too large to be joined again", column->name);
        return NULL;
    }
    g_free(rows->computed);
    rows->computed = g_malloc(size + 1);
    return rows_compute(rows, column->formula, 0, rows->count, rows->computed, error)
               ? rows->computed
               : NULL;
}

gconstpointer rows_column(Rows *rows, const HipoSchema *bank, guint column, GError **error)
{
    if (bank->columns[column].formula)
        return joined_column(rows, &bank->columns[column], error);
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

/* Gives each particle the first flagged row that points at it. Without pindex, a row points at all
 * particles of its event. */
static void match_flagged(const Rows *particles, const Rows *rows, const guint8 *flags,
                          HipoType type, gconstpointer pindex, guint32 *matches)
{
    const guint8 *end = flags + rows->count;
    guint32 e = 0;
    for (const guint8 *flag = flags; (flag = memchr(flag, 1, end - flag));) {
        guint32 row = flag - flags;
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): row < rows->count */
        while (rows->offsets[e + 1] <= row)
            e++;
        guint32 *own = matches + particles->offsets[e];
        guint32 count = particles->offsets[e + 1] - particles->offsets[e];
        if (pindex) {
            guint64 index = (guint64)integer_at(type, pindex, row);
            if (index < count)
                own[index] = MIN(own[index], row);
            flag++;
        } else {
            for (guint32 index = 0; index < count; index++)
                own[index] = row;
            flag = flags + rows->offsets[e + 1];
        }
    }
}

/* For each particle, its row among these or NO_ROW; for g_free(). */
static guint32 *match(const Rows *particles, Rows *rows, const Formula *formula, GError **error)
{
    const HipoSchema *bank = formula_bank(formula);
    g_autofree guint8 *flags = rows_compare(rows, bank, formula->comparisons, error);
    gboolean has_pindex = formula->pindex != NO_COLUMN && rows->count > 0;
    gconstpointer pindex = NULL;
    if (!flags || (has_pindex && !(pindex = rows_column(rows, bank, formula->pindex, error))))
        return NULL;
    guint32 *matches = g_new(guint32, particles->count + 1);
    memset(matches, 0xff, particles->count * sizeof *matches);
    match_flagged(particles, rows, flags, pindex ? bank->columns[formula->pindex].type : HIPO_INT8,
                  pindex, matches);
    return matches;
}

/* Inlined for a constant width of up to 8 bytes. Whether a particle has a row cannot be predicted,
 * so this masks the first row's value in place of a branch. */
static inline void gather(const guint32 *matches, guint32 count, const guint8 *values, gsize width,
                          guint8 *out)
{
    for (guint32 i = 0; i < count; i++) {
        guint64 mask = -(guint64)(matches[i] != NO_ROW);
        guint64 value = 0;
        memcpy(&value, values + (matches[i] & mask) * width, width);
        value &= mask;
        memcpy(out + i * width, &value, width);
    }
}

static void gather_wide(const guint32 *matches, guint32 count, const guint8 *values, gsize width,
                        guint8 *out)
{
    memset(out, 0, count * width);
    for (guint32 i = 0; i < count; i++)
        if (matches[i] != NO_ROW)
            memcpy(out + i * width, values + matches[i] * width, width);
}

static gboolean put_values(Rows *rows, const Formula *formula, const guint32 *matches,
                           guint32 count, guint8 *out, GError **error)
{
    const HipoSchema *bank = formula_bank(formula);
    gsize width = bank->columns[formula->columns[0]].width;
    if (rows->count == 0) {
        memset(out, 0, count * width);
        return TRUE;
    }
    const guint8 *values = rows_column(rows, bank, formula->columns[0], error);
    if (!values)
        return FALSE;
    if (width == 1)
        gather(matches, count, values, 1, out);
    else if (width == 2)
        gather(matches, count, values, 2, out);
    else if (width == 4)
        gather(matches, count, values, 4, out);
    else
        gather_wide(matches, count, values, width, out);
    return TRUE;
}

/* From rows to their numbers within their events. NO_ROW is -1 as it is. */
static void renumber(const Rows *particles, const Rows *rows, guint32 *matches)
{
    for (guint32 e = 0; e < rows->inputs->events; e++)
        for (guint32 i = particles->offsets[e]; i < particles->offsets[e + 1]; i++)
            matches[i] -= matches[i] == NO_ROW ? 0 : rows->offsets[e];
}

static gboolean put_momentum(Rows *particles, const Formula *formula, guint32 first, guint32 count,
                             guint8 *out, GError **error)
{
    const HipoSchema *bank = formula_bank(formula);
    g_autofree double *vectors = g_new(double, 3 * (gsize)count + 1);
    for (gsize axis = 0; axis < formula->n_columns; axis++) {
        gconstpointer values = rows_column(particles, bank, formula->columns[axis], error);
        if (!values)
            return FALSE;
        HipoType type = bank->columns[formula->columns[axis]].type;
        for (guint32 i = 0; i < count; i++)
            vectors[axis * count + i] = real_at(type, values, first + i);
    }
    momentum_compute(formula->kind, vectors, vectors + count, vectors + 2 * (gsize)count, count,
                     out);
    return TRUE;
}

gboolean rows_compute(Rows *particles, const Formula *formula, guint32 first, guint32 count,
                      guint8 *out, GError **error)
{
    if (formula->kind >= FORMULA_P)
        return put_momentum(particles, formula, first, count, out, error);
    g_auto(Rows) rows = {0};
    g_autofree guint32 *matches = NULL;
    if (!rows_open(&rows, particles->inputs, formula_bank(formula), error) ||
        !(matches = match(particles, &rows, formula, error)))
        return FALSE;
    if (formula->kind == FORMULA_VALUE)
        return put_values(&rows, formula, matches + first, count, out, error);
    renumber(particles, &rows, matches);
    memcpy(out, matches + first, count * sizeof *matches);
    return TRUE;
}
