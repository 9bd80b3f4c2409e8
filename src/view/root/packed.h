/* The content of a basket without rows, compressed. Its size follows from its events alone. */
#pragma once

#include "view/root/out.h"

typedef enum {
    PACKED_TABLE,   /* of an array: every entry begins at the end of the key */
    PACKED_ZEROS_2, /* a value of this many bytes for each event */
    PACKED_ZEROS_4,
    PACKED_ZEROS_8,
    N_PACKINGS,
} Packing;

/* Before and after compression. Where they are equal, ROOT takes the content as it is. */
guint64 packed_plain_size(Packing packing, guint64 events);
guint64 packed_size(Packing packing, guint64 events);

void packed_put(Out *out, Packing packing, guint64 events, guint32 key_size);
