/* The numbers of a run list are ranges of events, which ascend and do not touch. */
#include "engine/filter/runs.h"

#include <stdlib.h>
#include <string.h>

#include "base/search.h"
#include "engine/core/error.h"

#define BLANKS " \t"

typedef struct {
    gint64 run;
    gint64 first;
    gint64 last;
} Range;

#define FIELDS (sizeof(Range) / sizeof(guint64))

static gboolean matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* Words may end in a digit, as in "run evnum1 evnum2". But "run_5" is a run that is misspelled, and
 * "nan" a number that is missing. */
static gboolean is_header(const char *text)
{
    return !matches("(^|[^a-z])[0-9]|[0-9]{2}|^[^,;\\s]*[0-9]|\\b(nan|inf)\\b|<", text);
}

/* A table of other columns, such as "event,run" or "run,n_events", would be misread. */
static gboolean check_header(const char *header, guint fields, GError **error)
{
    const char *other = fields == 1 ? "^(?!.*run).*ev(en)?t"
                                    : "[,;\\t].*run| .*run(?!s)|^\\W*run\\W+events\\W*$|"
                                      "^\\W*run.*(charge|count|total|\\b(n|num)_?ev)";
    return !header || !matches(other, header) ||
           picks_reject(header, "names other columns than RUN, RUN EVENT or RUN FIRST LAST", error);
}

static char *unquote(char *field)
{
    gsize length = strlen(g_strstrip(field));
    if (length < 2 || field[0] != '"' || field[length - 1] != '"')
        return field;
    field[length - 1] = '\0';
    return field + 1;
}

/* A line has one kind of separator, so that "5038;1,500" is an error and not a range. */
static gboolean take_line(Picks *runs, const char *text, guint64 line G_GNUC_UNUSED, GError **error)
{
    if (runs->count == 0 && is_header(text)) {
        g_free(runs->header); /* which was a title */
        runs->header = g_strdup(text);
        return TRUE;
    }
    const char *mark = strchr(text, ';') ? ";" : strchr(text, ',') ? "," : NULL;
    g_auto(GStrv) fields = g_strsplit_set(text, mark ? mark : BLANKS, -1);
    gint64 numbers[FIELDS];
    guint count = 0;
    for (guint i = 0; fields[i]; i++) {
        const char *field = unquote(fields[i]);
        if (!*field)
            continue;
        if (count == FIELDS || (mark && count != i))
            return picks_reject(text, "is not RUN, RUN EVENT or RUN FIRST LAST", error);
        if (!picks_parse(field, "a run or event number", &numbers[count++], error))
            return FALSE;
    }
    if (count == 0)
        return TRUE;
    if (runs->count == 0 && !check_header(runs->header, count, error))
        return FALSE;
    Range range = count == 1 ? (Range){numbers[0], G_MININT64, G_MAXINT64}
                             : (Range){numbers[0], numbers[1], numbers[count - 1]};
    if (range.last < range.first)
        return picks_reject(text, "has its last event before its first", error);
    return picks_add(runs, &range, FIELDS, error);
}

static int by_start(const void *a, const void *b)
{
    const Range *left = a;
    const Range *right = b;
    if (left->run != right->run)
        return left->run < right->run ? -1 : 1;
    return (left->first > right->first) - (left->first < right->first);
}

static gsize merge(guint64 *numbers, gsize count)
{
    Range *ranges = (Range *)numbers;
    qsort(ranges, count / FIELDS, sizeof *ranges, by_start);
    Range *kept = ranges;
    for (const Range *next = ranges + 1; next < ranges + count / FIELDS; next++) {
        if (next->run == kept->run && (next->first <= kept->last || next->first - 1 == kept->last))
            kept->last = MAX(kept->last, next->last);
        else
            *++kept = *next;
    }
    return (kept + 1 - ranges) * FIELDS;
}

const PicksFormat runs_format = {take_line, merge};

static gboolean starts_by(const void *range, const void *event)
{
    return by_start(range, event) <= 0;
}

static gboolean is_listed(const Picks *runs, gint64 run, gint64 event)
{
    const Range *ranges = (const Range *)runs->numbers;
    gsize count = search_count_before(ranges, runs->count / FIELDS, sizeof *ranges, starts_by,
                                      &(Range){run, event});
    return count > 0 && ranges[count - 1].run == run && event <= ranges[count - 1].last;
}

static gboolean find_column(const HipoSchema *bank, const char *name, guint *index, GError **error)
{
    for (*index = 0; *index < bank->n_columns; ++*index) {
        const HipoColumn *column = &bank->columns[*index];
        if (g_str_equal(column->name, name) && column->type == HIPO_INT32 && !column->is_array)
            return TRUE;
    }
    g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                "%s has no column %s of 32-bit integers", bank->name, name);
    return FALSE;
}

gboolean runs_find_columns(const HipoSchema *bank, RunColumns *columns, GError **error)
{
    return find_column(bank, "run", &columns->run, error) &&
           find_column(bank, "event", &columns->event, error);
}

gboolean runs_compare(const Picks *runs, Rows *rows, const HipoSchema *bank, RunColumns columns,
                      guint8 *flags, GError **error)
{
    if (rows->count == 0)
        return TRUE;
    const gint32 *lent = rows_column(rows, bank, columns.run, error);
    g_autofree gint32 *run = lent ? g_memdup2(lent, rows->count * sizeof *lent) : NULL;
    const gint32 *event = run ? rows_column(rows, bank, columns.event, error) : NULL;
    for (guint32 row = 0; event && row < rows->count; row++)
        flags[row] &= is_listed(runs, run[row], event[row]);
    return event != NULL;
}
