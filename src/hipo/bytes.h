/* Loads of unaligned numbers, and the bounds-checked reader that hands out the bytes for them. */
#pragma once

#include <glib.h>
#include <string.h>

/* The locality for __builtin_prefetch that fills the second-level cache and spares the first. */
#define HIPO_TO_L2 2

static inline guint16 hipo_load16(const guint8 *bytes)
{
    guint16 value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline guint32 hipo_load32(const guint8 *bytes)
{
    guint32 value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline void hipo_store32(guint8 *bytes, guint32 value)
{
    memcpy(bytes, &value, sizeof value);
}

static inline guint32 hipo_word32(const guint8 *bytes, gboolean big_endian)
{
    guint32 value = hipo_load32(bytes);
    return big_endian ? __builtin_bswap32(value) : value;
}

static inline guint64 hipo_word64(const guint8 *bytes, gboolean big_endian)
{
    guint64 value;
    memcpy(&value, bytes, sizeof value);
    return big_endian ? __builtin_bswap64(value) : value;
}

typedef struct {
    const guint8 *next;
    gsize left;
    gboolean overrun; /* stays set, so one test can follow several takes */
} HipoReader;

/* The next length bytes, or NULL if there are fewer. */
static inline const guint8 *hipo_take(HipoReader *reader, guint64 length)
{
    if (reader->overrun || length > reader->left) {
        reader->overrun = TRUE;
        return NULL;
    }
    const guint8 *taken = reader->next;
    reader->next += length;
    reader->left -= length;
    return taken;
}
