/* Decimal numbers, such as -211, 1.5 and 6.05e+02, read without rounding. */
#pragma once

#include <glib.h>

__extension__ typedef __int128 Wide;

typedef struct {
    /* The integers next to it, equal for a whole number. Far beyond 64 bits they stop growing. */
    Wide floor;
    Wide ceiling;
} Decimal;

/* FALSE unless all of the text is one number. */
gboolean decimal_parse(const char *text, Decimal *number);
