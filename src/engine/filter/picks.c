/* A pick file is read piece by piece, so that only the numbers take memory. */
#include "engine/filter/picks.h"

#include <stdlib.h>
#include <string.h>

#include "engine/compute/decimal.h"
#include "engine/core/error.h"

#define PIECE ((gsize)64 << 10)
#define MAX_FILE_BYTES ((guint64)4 << 30)
#define MAX_LINE 256 /* before its comment */
#define SHOWN 40
#define FIRST_CAPACITY 64
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

typedef struct {
    Picks *picks;
    const PicksFormat *format;
    guint64 line;
    gboolean in_comment;
    gboolean after_return;
    gsize length;
    char text[MAX_LINE + 1];
} Parser;

static void resize(Picks *picks, gsize capacity)
{
    metadata_charge(picks->metadata,
                    ((gssize)capacity - (gssize)picks->capacity) * (gssize)sizeof(guint64));
    picks->numbers = g_renew(guint64, picks->numbers, capacity);
    picks->capacity = capacity;
}

gboolean picks_add(Picks *picks, gconstpointer numbers, gsize count, GError **error)
{
    if (picks->count + count > picks->capacity) {
        gsize more = MAX(picks->capacity / 4, FIRST_CAPACITY);
        if (!metadata_can_list(picks->metadata, more * sizeof(guint64), error))
            return FALSE;
        resize(picks, picks->capacity + more);
    }
    memcpy(picks->numbers + picks->count, numbers, count * sizeof(guint64));
    picks->count += count;
    return TRUE;
}

gboolean picks_reject(const char *text, const char *why, GError **error)
{
    g_autofree char *start = g_strndup(text, SHOWN);
    g_autofree char *shown = g_strescape(start, NULL);
    g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS, "\"%s\" %s", shown, why);
    return FALSE;
}

/* A point before exactly three digits divides thousands in many countries. */
static gboolean may_be_grouped(const char *text)
{
    const char *point = strchr(text, '.');
    return point && *text != '0' && point - text <= 3 && g_str_equal(point, ".000");
}

gboolean picks_parse(const char *text, const char *what, gint64 *number, GError **error)
{
    Decimal decimal;
    if (!decimal_parse(text, &decimal) || decimal.floor < 0 || decimal.floor > G_MAXINT64) {
        g_autofree char *why = g_strconcat("is not ", what, NULL);
        return picks_reject(text, why, error);
    }
    if (decimal.floor != decimal.ceiling)
        return picks_reject(text, "is not a whole number", error);
    if (may_be_grouped(text))
        return picks_reject(text, "may or may not mean thousands; leave the point out", error);
    *number = (gint64)decimal.floor;
    return TRUE;
}

/* A spreadsheet writes #N/A or #REF! in place of a number. That is no comment. */
static gboolean is_spreadsheet_error(const char *text)
{
    gsize length = strspn(text, "#/0" G_CSET_A_2_Z);
    return g_str_has_prefix(text, "#N/A") ||
           (length > 3 && (text[length] == '!' || text[length] == '?'));
}

static gboolean end_line(Parser *parser, GError **error)
{
    parser->text[parser->length] = '\0';
    char *comment = strchr(parser->text, '#');
    if (comment && !is_spreadsheet_error(comment))
        *comment = '\0';
    gboolean is_marked = parser->line == 1 && g_str_has_prefix(parser->text, BYTE_ORDER_MARK);
    const char *text = g_strstrip(parser->text + (is_marked ? strlen(BYTE_ORDER_MARK) : 0));
    return !*text || parser->format->take_line(parser->picks, text, parser->line, error);
}

static gboolean take_byte(Parser *parser, char byte, GError **error)
{
    gboolean follows_return = parser->after_return;
    parser->after_return = byte == '\r';
    if (byte == '\n' && follows_return)
        return TRUE;
    if (byte == '\n' || byte == '\r') {
        if (!end_line(parser, error))
            return FALSE;
        parser->line++;
        parser->length = 0;
        parser->in_comment = FALSE;
        return TRUE;
    }

    parser->in_comment |= byte == '#';
    if (byte == '\0' || (!parser->in_comment && parser->length == MAX_LINE)) {
        g_set_error_literal(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                            byte ? "it is too long; give each event or range a line of its own"
                                 : "this is not plain text; save it as ASCII or UTF-8");
        return FALSE;
    }
    if (parser->length < MAX_LINE)
        parser->text[parser->length++] = byte;
    return TRUE;
}

/* is_last ends a line that has no end of its own. */
static gboolean take_piece(Parser *parser, const char *piece, gsize length, gboolean is_last,
                           GError **error)
{
    gboolean ok = TRUE;
    for (gsize i = 0; ok && i < length; i++)
        ok = take_byte(parser, piece[i], error);
    if (ok && (!is_last || end_line(parser, error)))
        return TRUE;
    g_prefix_error(error, "line %" G_GUINT64_FORMAT ": ", parser->line);
    return FALSE;
}

static gboolean parse(Picks *picks, const PicksFormat *format, Source *source,
                      const SourceStat *stat, Cancel *cancel, GError **error)
{
    if (stat->size > MAX_FILE_BYTES) {
        g_set_error_literal(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                            "a pick file may have 4 GiB at most");
        return FALSE;
    }
    Parser parser = {picks, format, .line = 1};
    g_autofree char *piece = g_malloc(PIECE);
    for (guint64 at = 0; at < stat->size; at += PIECE) {
        gsize length = MIN(PIECE, stat->size - at);
        if (!check_not_cancelled(cancel, NULL, error) ||
            !source_read(source, picks->name, stat, at, length, (guint8 *)piece, cancel, error) ||
            !take_piece(&parser, piece, length, at + length == stat->size, error))
            return FALSE;
        cancel_note_progress(cancel);
    }
    return TRUE;
}

static int by_value(const void *a, const void *b)
{
    guint64 left = *(const guint64 *)a;
    guint64 right = *(const guint64 *)b;
    return (left > right) - (left < right);
}

static gsize sort_positions(guint64 *numbers, gsize count)
{
    qsort(numbers, count, sizeof *numbers, by_value);
    gsize kept = 1;
    for (gsize i = 1; i < count; i++)
        if (numbers[i] != numbers[kept - 1])
            numbers[kept++] = numbers[i];
    return kept;
}

static gboolean take_position(Picks *picks, const char *text, guint64 line, GError **error)
{
    gint64 position = 0;
    if (!picks_parse(text, "a position; give one on each line, counted from 0", &position, error))
        return FALSE;
    if (picks->count == 0 || (guint64)position > picks->largest) {
        picks->largest = position;
        picks->line_of_last = line;
    }
    return picks_add(picks, &position, 1, error);
}

const PicksFormat positions_format = {take_position, sort_positions};

Picks *picks_read(const PicksFormat *format, const PickFile *file, Metadata *metadata,
                  Cancel *cancel, GError **error)
{
    g_autoptr(Picks) picks = g_new(Picks, 1);
    *picks = (Picks){.name = g_strdup(file->name), .metadata = metadata};
    if (!parse(picks, format, file->source, &file->stat, cancel, error)) {
        g_prefix_error(error, "%s: ", file->name);
        return NULL;
    }
    if (picks->count > 0)
        picks->count = format->sort(picks->numbers, picks->count);
    resize(picks, picks->count);
    return g_steal_pointer(&picks);
}

void picks_free(Picks *picks)
{
    resize(picks, 0);
    g_free(picks->header);
    g_free(picks->name);
    g_free(picks);
}
