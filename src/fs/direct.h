/* Which opens get direct I/O, and so bypass the kernel's page cache. Any thread may call.
 *
 * Most columns are read once, from start to end. Direct I/O saves such a read one copy, and the
 * pages to cache it in. But it slows small and repeated reads. So a large column gets it on its
 * first open only, and no file gets it for a while after a program has read in small pieces.
 *
 * Direct I/O breaks numpy.memmap unless the kernel agrees to allow mmap with it, which takes Linux
 * 6.6 and libfuse 3.14. Without that agreement, none of these opens gets it.
 *
 * Direct reads are faster with large requests. But some kernels then read ahead by twice the
 * largest request, and a Parquet query would fetch columns that it does not need. So requests are
 * large only with that agreement, and large Parquet files then bypass the cache at every open. */
#pragma once

#include <glib.h>

#include "fs/libfuse.h"

/* Starts as {0}. All fields are atomic. */
typedef struct {
    gint is_agreed;    /* the kernel allows mmap with direct I/O */
    gint small_reads;  /* in a row */
    gint paused_until; /* in seconds of the monotonic clock */
} Direct;

/* Asks for that agreement. Call it once the session has its descriptor, and before its first
 * request. The session's user data must begin with the Direct. */
void direct_negotiate(struct fuse_session *session);

/* In bytes, for the reply to the session's first request. */
guint direct_largest_request(Direct *direct);

/* Whether a file of this size should get direct I/O now. Ask at the first open of a column, and at
 * any open of a Parquet file. */
gboolean direct_suits(Direct *direct, guint64 size);

/* Call this for each direct read, so that small ones are noticed. */
void direct_note_read(Direct *direct, gsize size);
