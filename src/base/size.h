/* Sizes as people write them. */
#pragma once

#include <glib.h>
#include <string.h>

/* A whole number of bytes, or of K, M, G or T in either case, up to 1 EiB. */
static inline gboolean size_parse(const char *text, guint64 *size)
{
    static const char units[] = "KMGT";
    gsize length = strlen(text);
    const char *unit = length > 0 ? strchr(units, g_ascii_toupper(text[length - 1])) : NULL;
    guint shift = unit ? 10 * (guint)(unit - units + 1) : 0;
    g_autofree char *digits = g_strndup(text, unit ? length - 1 : length);
    if (!g_ascii_string_to_unsigned(digits, 10, 0, (guint64)1 << (60 - shift), size, NULL))
        return FALSE;
    *size <<= shift;
    return TRUE;
}
