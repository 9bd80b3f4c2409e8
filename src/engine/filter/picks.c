/* A number on each line, read piece by piece, so that only the numbers take memory. */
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
    guint64 largest;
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

static gboolean add_number(Parser *parser, guint64 number, GError **error)
{
    Picks *picks = parser->picks;
    if (picks->count == picks->capacity) {
        gsize more = MAX(picks->capacity / 4, FIRST_CAPACITY);
        if (!metadata_can_afford(picks->metadata, more * sizeof number, error))
            return FALSE;
        resize(picks, picks->capacity + more);
    }
    if (picks->count == 0 || number > parser->largest) {
        parser->largest = number;
        picks->line_of_last = parser->line;
    }
    picks->numbers[picks->count++] = number;
    return TRUE;
}

static gboolean reject(const char *text, const char *why, GError **error)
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

static gboolean end_line(Parser *parser, GError **error)
{
    parser->text[parser->length] = '\0';
    gboolean is_marked = parser->line == 1 && g_str_has_prefix(parser->text, BYTE_ORDER_MARK);
    const char *text = g_strstrip(parser->text + (is_marked ? strlen(BYTE_ORDER_MARK) : 0));
    Decimal number;
    if (!*text)
        return TRUE;
    if (!decimal_parse(text, &number))
        return reject(text, "is not a number; give one event number on each line", error);
    if (number.floor != number.ceiling)
        return reject(text, "is not a whole number", error);
    if (number.floor < 0 || number.floor > G_MAXINT64)
        return reject(text, "is not an event number, which counts from 0", error);
    if (may_be_grouped(text))
        return reject(text, "may or may not mean thousands; leave the point out", error);
    return add_number(parser, (guint64)number.floor, error);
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
                            byte ? "it is too long; give one event number on each line"
                                 : "this is not plain text; save it as ASCII or UTF-8");
        return FALSE;
    }
    if (!parser->in_comment)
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

static gboolean parse(Picks *picks, Source *source, const SourceStat *stat, Cancel *cancel,
                      GError **error)
{
    if (stat->size > MAX_FILE_BYTES) {
        g_set_error_literal(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                            "a pick file may have 4 GiB at most");
        return FALSE;
    }
    Parser parser = {.picks = picks, .line = 1};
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

static void sort(Picks *picks)
{
    if (picks->count > 0)
        qsort(picks->numbers, picks->count, sizeof *picks->numbers, by_value);
    gsize kept = 0;
    for (gsize i = 0; i < picks->count; i++)
        if (kept == 0 || picks->numbers[i] != picks->numbers[kept - 1])
            picks->numbers[kept++] = picks->numbers[i];
    picks->count = kept;
    resize(picks, kept);
}

Picks *picks_read(Source *source, const char *name, const SourceStat *stat, Metadata *metadata,
                  Cancel *cancel, GError **error)
{
    g_autoptr(Picks) picks = g_new(Picks, 1);
    *picks = (Picks){.name = g_strdup(name), .metadata = metadata};
    if (!parse(picks, source, stat, cancel, error)) {
        g_prefix_error(error, "%s: ", name);
        return NULL;
    }
    sort(picks);
    return g_steal_pointer(&picks);
}

void picks_free(Picks *picks)
{
    resize(picks, 0);
    g_free(picks->name);
    g_free(picks);
}
