/* The exponent says how many of the digits are the whole part. */
#include "engine/compute/decimal.h"

#include <string.h>

#define DIGITS "0123456789"
#define CEILING ((Wide)1 << 80)
#define MAX_EXPONENT ((gint64)1 << 32)

static gboolean parse_exponent(const char *text, gint64 *exponent)
{
    *exponent = 0;
    if (*text != 'e' && *text != 'E')
        return *text == '\0';
    const char *digits = text + 1 + (text[1] == '+' || text[1] == '-');
    if (!*digits || digits[strspn(digits, DIGITS)])
        return FALSE;
    gint64 value = g_ascii_strtoll(text + 1, NULL, 10);
    *exponent = CLAMP(value, -MAX_EXPONENT, MAX_EXPONENT);
    return TRUE;
}

gboolean decimal_parse(const char *text, Decimal *number)
{
    gboolean is_negative = *text == '-';
    const char *start = text + is_negative;
    gsize before = strspn(start, DIGITS);
    gboolean has_point = start[before] == '.';
    gsize after = has_point ? strspn(start + before + 1, DIGITS) : 0;
    const char *end = start + before + has_point + after;
    gint64 places = 0;
    if (before + after == 0 || !parse_exponent(end, &places))
        return FALSE;

    Wide whole = 0;
    gboolean has_fraction = FALSE;
    places += (gint64)before;
    for (const char *digit = start; digit < end; digit++) {
        if (*digit == '.')
            continue;
        if (places-- > 0)
            whole = MIN(10 * whole + (*digit - '0'), CEILING);
        else
            has_fraction |= *digit != '0';
    }
    for (; places > 0 && whole > 0 && whole < CEILING; places--)
        whole *= 10;
    *number = is_negative ? (Decimal){-whole - has_fraction, -whole}
                          : (Decimal){whole, whole + has_fraction};
    return TRUE;
}
