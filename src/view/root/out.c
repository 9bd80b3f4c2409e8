/* ROOT's encoding is big-endian. Its documentation has it under io/doc/TFile. */
#include "view/root/out.h"

#include <string.h>

#define LONG_STRING 255
#define IS_SIZE 0x40000000U
#define NEW_CLASS 0xffffffffU
#define IS_CLASS 0x80000000U
#define FIRST_REFERENCE 2 /* 0 is the null pointer, and 1 the key's own object */
#define LIVE_OBJECT_BITS 0x03000000U

/* With 1000 added, for positions of 64 bits. Small files may have those too. */
#define KEY_VERSION 1004

OutSpan out_span(const Out *out, guint64 count, guint64 size)
{
    guint64 start = MAX(out->start, out->position) - out->position;
    guint64 end = MAX(out->end, out->position) - out->position;
    return (OutSpan){MIN(start / size, count), MIN((end + size - 1) / size, count)};
}

void out_bytes(Out *out, const void *bytes, gsize size)
{
    guint64 start = MAX(out->position, out->start);
    guint64 end = MIN(out->position + size, out->end);
    if (start < end)
        memcpy(out->bytes + (start - out->start), (const guint8 *)bytes + (start - out->position),
               end - start);
    out->position += size;
}

void out_zeros(Out *out, gsize size)
{
    OutSpan span = out_span(out, size, 1);
    if (span.first < span.end)
        memset(out->bytes + (out->position + span.first - out->start), 0, span.end - span.first);
    out->position += size;
}

void out_8(Out *out, guint8 value)
{
    out_bytes(out, &value, sizeof value);
}

void out_16(Out *out, guint16 value)
{
    out_bytes(out, &(guint16){GUINT16_TO_BE(value)}, sizeof value);
}

void out_32(Out *out, guint32 value)
{
    out_bytes(out, &(guint32){GUINT32_TO_BE(value)}, sizeof value);
}

void out_64(Out *out, guint64 value)
{
    out_bytes(out, &(guint64){GUINT64_TO_BE(value)}, sizeof value);
}

void out_string(Out *out, const char *text)
{
    gsize length = strlen(text);
    out_8(out, (guint8)MIN(length, LONG_STRING));
    if (length >= LONG_STRING)
        out_32(out, (guint32)length);
    out_bytes(out, text, length);
}

static guint64 leave_room_for_size(Out *out)
{
    guint64 mark = out->position;
    out->position += sizeof(guint32);
    return mark;
}

guint64 out_begin(Out *out, guint16 version)
{
    guint64 mark = leave_room_for_size(out);
    out_16(out, version);
    return mark;
}

void out_end(Out *out, guint64 mark)
{
    guint64 end = out->position;
    out->position = mark;
    out_32(out, IS_SIZE | (guint32)(end - mark - sizeof(guint32)));
    out->position = end;
}

guint64 out_begin_pointee(Out *out, const char *class_name)
{
    guint64 mark = leave_room_for_size(out);
    out_32(out, NEW_CLASS);
    out_bytes(out, class_name, strlen(class_name) + 1);
    return mark;
}

guint64 out_begin_pointee_like(Out *out, guint64 distance)
{
    guint64 mark = leave_room_for_size(out);
    out_reference(out, IS_CLASS | (distance + sizeof(guint32)));
    return mark;
}

void out_reference(Out *out, guint64 distance)
{
    out_32(out, (guint32)distance + FIRST_REFERENCE);
}

void out_object(Out *out, guint32 bits)
{
    out_16(out, 1); /* version, with no size before it */
    out_32(out, 0); /* fUniqueID */
    out_32(out, LIVE_OBJECT_BITS | bits);
}

void out_named(Out *out, guint32 bits, const char *name, const char *title)
{
    guint64 mark = out_begin(out, 1);
    out_object(out, bits);
    out_string(out, name);
    out_string(out, title);
    out_end(out, mark);
}

guint64 out_begin_array(Out *out, guint32 count)
{
    guint64 mark = out_begin(out, 3);
    out_object(out, 0);
    out_string(out, ""); /* fName */
    out_32(out, count);
    out_32(out, 0); /* fLowerBound */
    return mark;
}

static void put_key(Out *out, const Key *key, guint16 length)
{
    gboolean is_directory = key->position == OUT_DIRECTORY_POSITION;
    out_32(out, (guint32)key->size);
    out_16(out, KEY_VERSION);
    out_32(out, (guint32)(key->size - length + key->saved)); /* of the content, once inflated */
    out_32(out, OUT_DATE);
    out_16(out, length);
    out_16(out, 1); /* fCycle */
    out_64(out, key->position);
    out_64(out, is_directory ? 0 : OUT_DIRECTORY_POSITION);
    out_string(out, key->class_name);
    out_string(out, key->name);
    out_string(out, key->title);
}

guint16 out_key_length(const Key *key)
{
    Out measure = {0};
    put_key(&measure, key, 0);
    return (guint16)(measure.position + key->extra);
}

void out_key(Out *out, const Key *key)
{
    put_key(out, key, out_key_length(key));
}
