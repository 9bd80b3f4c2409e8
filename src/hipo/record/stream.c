/* From the bytes of a stream on disk to its values. */
#include "hipo/record/stream.h"

#include "hipo/codec/codec.h"
#include "hipo/error.h"

#include <xxhash.h>

static gboolean is_byte_split(const HipoStream *stream)
{
    return stream->encoding == HIPO_ENCODING_BYTE_SPLIT && stream->value_width > 1;
}

/* Always inlined, so that each constant width gets a vectorised loop of its own. */
__attribute__((always_inline)) static inline void
interleave(guint8 *restrict out, const guint8 *restrict planes, gsize count, gsize width)
{
    for (gsize i = 0; i < count; i++) {
        for (gsize k = 0; k < width; k++)
            out[i * width + k] = planes[k * count + i];
    }
}

static void join_bytes(guint8 *out, const guint8 *planes, gsize length, gsize width)
{
    gsize count = length / width;
    switch (width) {
    case 2:
        interleave(out, planes, count, 2);
        break;
    case 4:
        interleave(out, planes, count, 4);
        break;
    case 8:
        interleave(out, planes, count, 8);
        break;
    default:
        interleave(out, planes, count, width);
    }
    memcpy(out + count * width, planes + count * width, length % width);
}

void hipo_stream_need(const HipoSplit *split, const HipoStream *stream, gboolean has_out,
                      HipoNeeds *needs)
{
    if (stream->inflated == 0)
        return;
    /* Inflating and joining each write the stream once, and the last of them can write to out. */
    gsize writes = (gsize)(split->record.header.codec != HIPO_CODEC_NONE) + is_byte_split(stream);
    if (has_out && writes > 0)
        writes--;
    needs->scratch_size =
        MAX(needs->scratch_size, writes * hipo_align(stream->inflated + HIPO_SLACK));
    g_array_append_vals(needs->ranges, &(HipoRange){stream->start, stream->stored}, 1);
}

static gboolean check_checksum(const HipoStream *stream, const guint8 *stored, GError **error)
{
    if (stream->checksum == 0 || stream->checksum == (guint32)XXH3_64bits(stored, stream->stored))
        return TRUE;
    return HIPO_DAMAGED(error, "a stream fails its checksum");
}

const guint8 *hipo_stream_load(const HipoSplit *split, const HipoStream *stream,
                               const HipoWorkspace *workspace, guint8 *out, GError **error)
{
    HipoCodec codec = split->record.header.codec;
    const guint8 *bytes = split->record.bytes + stream->start;
    guint8 *scratch = workspace->scratch;
    if (stream->inflated == 0)
        return bytes;
    if (!check_checksum(stream, bytes, error))
        return NULL;

    gboolean direct = out && !is_byte_split(stream);
    if (codec != HIPO_CODEC_NONE || direct) {
        guint8 *inflated = direct ? out : scratch;
        if (!hipo_inflate_exactly(workspace->decoder, codec, bytes, stream->stored, inflated,
                                  stream->inflated, error))
            return NULL;
        bytes = inflated;
    }
    if (!is_byte_split(stream))
        return bytes;
    if (!out)
        out = bytes == scratch ? scratch + hipo_align(stream->inflated + HIPO_SLACK) : scratch;
    join_bytes(out, bytes, stream->inflated, stream->value_width);
    return out;
}
