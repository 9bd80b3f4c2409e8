/* Writes ROOT's encoding, of which only the bytes that fall into a window are stored. So one piece
 * of code measures a part of the file, with an empty window, and makes any range of it. */
#pragma once

#include <glib.h>

/* Where the file's directory is, behind the header. */
#define OUT_DIRECTORY_POSITION 100

/* 1 January 2000, as ROOT packs a date. The bytes of a file do not depend on any clock. */
#define OUT_DATE (5U << 26 | 1U << 22 | 1U << 17)

/* Positions count from the start of the file. */
typedef struct {
    guint64 position; /* of the next byte; may be set freely */
    guint64 start;    /* of the window */
    guint64 end;
    guint8 *bytes; /* of the window */
} Out;

/* Of a run of elements: those that lie in the window, if only in part. */
typedef struct {
    guint64 first;
    guint64 end;
} OutSpan;

/* For count elements of this size, the first of which is at the position. */
OutSpan out_span(const Out *out, guint64 count, guint64 size);

void out_bytes(Out *out, const void *bytes, gsize size);
void out_zeros(Out *out, gsize size);
void out_8(Out *out, guint8 value);
void out_16(Out *out, guint16 value);
void out_32(Out *out, guint32 value);
void out_64(Out *out, guint64 value);
void out_string(Out *out, const char *text);

/* The members of a class, or of one of its bases, stand behind their size and the class's version.
 * Returns a mark for out_end(), which fills in the size. */
guint64 out_begin(Out *out, guint16 version);
void out_end(Out *out, guint64 mark);

/* An object that is reached through a pointer stands behind its size and its class's name. */
guint64 out_begin_pointee(Out *out, const char *class_name);

/* These point back at a pointee, given the distance of its mark from the start of the key: the
 * first begins another object of its class, and the second is a further pointer to it. */
guint64 out_begin_pointee_like(Out *out, guint64 distance);
void out_reference(Out *out, guint64 distance);

/* The bases TObject and TNamed. bits are the flags that the derived class defines. */
void out_object(Out *out, guint32 bits);
void out_named(Out *out, guint32 bits, const char *name, const char *title);

/* A TObjArray, up to its elements. */
guint64 out_begin_array(Out *out, guint32 count);

/* What stands before each part of the file. */
typedef struct {
    const char *class_name;
    const char *name;
    const char *title;
    guint16 extra;    /* bytes that a derived class adds to the key; the caller writes them */
    guint64 position; /* of the key */
    guint64 size;     /* of the key and what it holds */
    guint64 saved;    /* by compressing that */
} Key;

guint16 out_key_length(const Key *key);
void out_key(Out *out, const Key *key);
