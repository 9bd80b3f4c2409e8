/* Each comparison becomes closed intervals in the subject's own type. That makes integers compare
 * exactly with any number, and leaves a NaN outside of all. */
#include "engine/compute/comparison.h"

#include <math.h>
#include <string.h>

#include "engine/compute/decimal.h"
#include "engine/core/error.h"

#define COMPARISON_OVERHEAD 192

enum {
    IS_EQUAL,
    IS_UNEQUAL,
    IS_LESS,
    IS_AT_MOST,
    IS_GREATER,
    IS_AT_LEAST,
    IS_AMONG,
    HAS_BIT,
    N_RELATIONS,
};

static const char *const spellings[N_RELATIONS] = {"eq", "ne", "lt", "le", "gt", "ge", "in", "has"};

typedef union {
    gint64 integers[2];
    double reals[2];
} Interval;

static void comparison_clear(gpointer pointer)
{
    Comparison *comparison = pointer;
    g_array_unref(comparison->intervals);
    g_free(comparison->text);
}

GArray *comparisons_new(void)
{
    GArray *comparisons = g_array_new(FALSE, FALSE, sizeof(Comparison));
    g_array_set_clear_func(comparisons, comparison_clear);
    return comparisons;
}

static void add_integers(Comparison *comparison, const Decimal *number)
{
    Wide low = comparison->relation == IS_GREATER ? number->floor + 1 : number->ceiling;
    Wide high = comparison->relation == IS_LESS ? number->ceiling - 1 : number->floor;
    if (low < G_MININT64 || comparison->relation == IS_LESS || comparison->relation == IS_AT_MOST)
        low = G_MININT64;
    if (high > G_MAXINT64 || comparison->relation == IS_GREATER ||
        comparison->relation == IS_AT_LEAST)
        high = G_MAXINT64;
    if (low <= high)
        g_array_append_vals(comparison->intervals,
                            &(Interval){.integers = {(gint64)low, (gint64)high}}, 1);
}

static void add_reals(Comparison *comparison, double number)
{
    double value = comparison->type == HIPO_FLOAT32 ? (float)number : number;
    Interval interval = {.reals = {value, value}};
    if (comparison->relation == IS_LESS || comparison->relation == IS_AT_MOST)
        interval.reals[0] = -INFINITY;
    if (comparison->relation == IS_GREATER || comparison->relation == IS_AT_LEAST)
        interval.reals[1] = INFINITY;
    g_array_append_val(comparison->intervals, interval);
}

static gboolean set_bit(Comparison *comparison, const Decimal *number, GError **error)
{
    guint bits = 8 * hipo_type_size(comparison->type);
    if (!hipo_type_is_real(comparison->type) && number->floor == number->ceiling &&
        number->floor >= 0 && number->floor < bits) {
        comparison->bit = (guint)number->floor;
        return TRUE;
    }
    if (hipo_type_is_real(comparison->type))
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS, "has takes a column of integers");
    else
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                    "has takes the number of a bit, from 0 to %u", bits - 1);
    return FALSE;
}

static gboolean add_number(Comparison *comparison, const char *text, GError **error)
{
    Decimal number;
    if (!decimal_parse(text, &number)) {
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                    "\"%s\" is not a number such as -211, 1.5 or 2e-3", text);
        return FALSE;
    }
    if (comparison->relation == HAS_BIT)
        return set_bit(comparison, &number, error);
    if (hipo_type_is_real(comparison->type))
        add_reals(comparison, g_ascii_strtod(text, NULL));
    else
        add_integers(comparison, &number);
    return TRUE;
}

/* A plus divides the numbers of a list, unless it is an exponent's sign. */
static gboolean add_numbers(Comparison *comparison, const char *operand, GError **error)
{
    for (const char *start = operand, *end = operand;; end++) {
        gboolean divides = comparison->relation == IS_AMONG && *end == '+' &&
                           (end == start || g_ascii_tolower(end[-1]) != 'e');
        if (*end && !divides)
            continue;
        g_autofree char *text = g_strndup(start, end - start);
        if (!add_number(comparison, text, error))
            return FALSE;
        if (!*end)
            return TRUE;
        start = end + 1;
    }
}

static gboolean check(const Comparison *comparison, gboolean is_array, const char *relation,
                      GError **error)
{
    if (comparison->relation == N_RELATIONS)
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                    "there is no operator \"%s\"; there are eq, ne, lt, le, gt, ge, in and has",
                    relation);
    else if (is_array)
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                    "the column is an array, which a condition cannot test");
    else
        return TRUE;
    return FALSE;
}

const Comparison *comparisons_add(GArray *comparisons, const HipoSchema *bank, Subject subject,
                                  guint column, const char *relation, const char *operand,
                                  GError **error)
{
    HipoColumn counter = {subject == SUBJECT_ROW ? "_row" : "_count", .type = HIPO_INT32};
    const HipoColumn *values = subject == SUBJECT_COLUMN ? &bank->columns[column] : &counter;
    Comparison comparison = {subject, column, g_strjoin(".", values->name, relation, operand, NULL),
                             values->type,
                             .intervals = g_array_new(FALSE, FALSE, sizeof(Interval))};
    while (comparison.relation < N_RELATIONS &&
           !g_str_equal(spellings[comparison.relation], relation))
        comparison.relation++;
    if (!check(&comparison, values->is_array, relation, error) ||
        !add_numbers(&comparison, operand, error)) {
        comparison_clear(&comparison);
        return NULL;
    }
    g_array_append_val(comparisons, comparison);
    return comparisons_at(comparisons, comparisons->len - 1);
}

gsize comparisons_size(const GArray *comparisons)
{
    gsize size = 0;
    for (guint i = 0; i < comparisons->len; i++)
        size += COMPARISON_OVERHEAD +
                2 * sizeof(Interval) * comparisons_at(comparisons, i)->intervals->len;
    return size;
}

void comparison_digest(const Comparison *comparison, Digest *digest)
{
    const GArray *intervals = comparison->intervals;
    guint64 facts[] = {comparison->subject, comparison->type, comparison->relation, comparison->bit,
                       intervals->len};
    digest_add(digest, facts, sizeof facts);
    for (guint i = 0; i < intervals->len; i++)
        digest_add(digest, &g_array_index(intervals, Interval, i), sizeof(Interval));
}

gboolean comparison_holds(const Comparison *comparison, gint64 value)
{
    if (comparison->relation == HAS_BIT)
        return ((guint64)value >> comparison->bit & 1) != 0;
    gboolean is_inside = FALSE;
    for (guint i = 0; i < comparison->intervals->len; i++) {
        const gint64 *ends = g_array_index(comparison->intervals, Interval, i).integers;
        is_inside |= ends[0] <= value && value <= ends[1];
    }
    return is_inside != (comparison->relation == IS_UNEQUAL);
}

static gboolean real_holds(const Comparison *comparison, double value)
{
    gboolean is_inside = FALSE;
    for (guint i = 0; i < comparison->intervals->len; i++) {
        const double *ends = g_array_index(comparison->intervals, Interval, i).reals;
        is_inside |= (comparison->relation == IS_GREATER ? ends[0] < value : ends[0] <= value) &&
                     (comparison->relation == IS_LESS ? value < ends[1] : value <= ends[1]);
    }
    return is_inside != (comparison->relation == IS_UNEQUAL);
}

typedef gint8 Bytes __attribute__((vector_size(16)));

/* Joins test detector and layer of each row, so bytes in one interval go 16 at a time. Returns how
 * many values that has dealt with. */
static gsize narrow_bytes(const Comparison *comparison, const gint8 *values, gsize count,
                          guint8 *flags)
{
    if (comparison->type != HIPO_INT8 || comparison->relation == IS_UNEQUAL ||
        comparison->intervals->len != 1)
        return 0;
    const gint64 *ends = g_array_index(comparison->intervals, Interval, 0).integers;
    if (ends[0] > G_MAXINT8 || ends[1] < G_MININT8)
        return 0;
    gint8 low = (gint8)MAX(ends[0], G_MININT8);
    gint8 high = (gint8)MIN(ends[1], G_MAXINT8);
    gsize done = 0;
    for (; done + sizeof(Bytes) <= count; done += sizeof(Bytes)) {
        Bytes some;
        Bytes kept;
        memcpy(&some, values + done, sizeof some);
        memcpy(&kept, flags + done, sizeof kept);
        kept &= (some >= low) & (some <= high);
        memcpy(flags + done, &kept, sizeof kept);
    }
    return done;
}

void comparison_narrow(const Comparison *comparison, gconstpointer values, gsize count,
                       guint8 *flags)
{
    HipoType type = comparison->type;
    for (gsize row = narrow_bytes(comparison, values, count, flags); row < count; row++)
        if (flags[row])
            flags[row] = hipo_type_is_real(type)
                             ? real_holds(comparison, real_at(type, values, row))
                             : comparison_holds(comparison, integer_at(type, values, row));
}
