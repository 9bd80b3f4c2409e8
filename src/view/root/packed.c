/* Each content is a first word, one word repeated, and a last word of 0. In LZ4 that is eight
 * literal bytes, one long match, and eight literal bytes. No compressor is needed for it, and none
 * would promise the size. ROOT puts a header and a checksum in front. */
#include "view/root/packed.h"

#include <xxhash.h>

#define WORD sizeof(guint32)
#define LITERALS 8U
#define HEADER 9
#define CHECKSUM 8

/* Shorter contents would gain nothing. The header has three bytes for a size. */
#define LEAST_PACKED 64
#define MOST_PACKED 0xffffff

/* A token holds the length of its literals and, up to this, of its match. Bytes of up to 255 are
 * added to the latter, and follow the match's distance. */
#define TOKEN_MATCH (4 + 15)
#define BLOCK_FRAME (1 + LITERALS + 2 + 1 + 1 + LITERALS)

guint64 packed_plain_size(Packing packing, guint64 events)
{
    return packing == PACKED_TABLE ? (events + 2) * WORD : events << packing;
}

static guint64 long_match(guint64 plain_size)
{
    return plain_size - LITERALS - LITERALS - TOKEN_MATCH;
}

guint64 packed_size(Packing packing, guint64 events)
{
    guint64 plain = packed_plain_size(packing, events);
    if (plain < LEAST_PACKED || plain > MOST_PACKED)
        return plain;
    return HEADER + CHECKSUM + BLOCK_FRAME + long_match(plain) / G_MAXUINT8;
}

static void put_plain(Out *out, guint64 size, guint32 first, guint32 repeated)
{
    guint64 end = out->position + size;
    if (repeated) {
        out_32(out, first);
        OutSpan span = out_span(out, size / WORD - 2, WORD);
        out->position += span.first * WORD;
        for (guint64 i = span.first; i < span.end; i++)
            out_32(out, repeated);
        out->position = end - WORD;
    }
    out_zeros(out, end - out->position);
}

static void put_block(Out *out, guint64 plain_size, guint32 first, guint32 repeated)
{
    out_8(out, LITERALS << 4 | 15);
    out_32(out, first);
    out_32(out, repeated);
    out_bytes(out, &(guint16){GUINT16_TO_LE(WORD)}, sizeof(guint16));
    for (guint64 i = 0; i < long_match(plain_size) / G_MAXUINT8; i++)
        out_8(out, G_MAXUINT8);
    out_8(out, long_match(plain_size) % G_MAXUINT8);
    out_8(out, LITERALS << 4);
    out_32(out, repeated);
    out_32(out, 0);
}

static void put_size(Out *out, guint64 size)
{
    out_bytes(out, &(guint32){GUINT32_TO_LE((guint32)size)}, 3);
}

void packed_put(Out *out, Packing packing, guint64 events, guint32 key_size)
{
    guint32 first = packing == PACKED_TABLE ? (guint32)events + 1 : 0;
    guint32 repeated = packing == PACKED_TABLE ? key_size : 0;
    guint64 plain_size = packed_plain_size(packing, events);
    guint64 size = packed_size(packing, events);
    if (size == plain_size) {
        put_plain(out, size, first, repeated);
        return;
    }
    gsize length = size - HEADER - CHECKSUM;
    g_autofree guint8 *block = g_malloc(length);
    put_block(&(Out){.end = length, .bytes = block}, plain_size, first, repeated);
    out_bytes(out, "L4\1", 3); /* and LZ4's major version */
    put_size(out, size - HEADER);
    put_size(out, plain_size);
    out_64(out, XXH64(block, length, 0));
    out_bytes(out, block, length);
}
