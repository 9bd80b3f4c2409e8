/* What can be wrong with the bytes of a file. */
#pragma once

#include <glib.h>

/* Messages give the cause, and the position within what the function was handed. */
#define HIPO_ERROR (hipo_error_quark())
GQuark hipo_error_quark(void);

typedef enum {
    HIPO_ERROR_NOT_HIPO,    /* also an empty file */
    HIPO_ERROR_UNSUPPORTED, /* HIPO 3, or the 2016 format */
    HIPO_ERROR_DAMAGED,     /* also a claim beyond the limits */
    HIPO_ERROR_MEMORY,      /* valid, but larger than the caller allows; names memory= */
    HIPO_ERROR_LOSSY,       /* valid, but a copy would lose or change something */
} HipoError;

/* Sets HIPO_ERROR_DAMAGED, and is FALSE. */
#define HIPO_DAMAGED(error, ...)                                                                   \
    (g_set_error(error, HIPO_ERROR, HIPO_ERROR_DAMAGED, __VA_ARGS__), FALSE)

/* The same for HIPO_ERROR_LOSSY. */
#define HIPO_LOSSY(error, ...)                                                                     \
    (g_set_error(error, HIPO_ERROR, HIPO_ERROR_LOSSY, __VA_ARGS__), FALSE)

/* Whether the bytes are at fault, and not the source or the memory limit: no retry can help. */
gboolean hipo_error_is_damage(const GError *error);

/* Moves a fault that the caller cannot deal with into error. Returns FALSE. */
gboolean hipo_error_pass_on(GError **error, GError **fault);

/* Sets HIPO_ERROR_UNSUPPORTED for a HIPO 3 file, which this sign gave away. */
void hipo_error_set_hipo3(GError **error, const char *sign);
