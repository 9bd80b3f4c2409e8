/* The size limit of a root: who may write, and what is evicted for it. */
#pragma once

#include "engine/disk/directory.h"

/* What a file takes at most beyond its entries: a directory, head and foot, and its last block. */
#define DISK_FILE_OVERHEAD ((guint64)3 * 4096)

/* The default limit is at least this. */
#define DISK_LEAST_DEFAULT ((guint64)2 << 30)

typedef struct DiskSpace DiskSpace;

/* Borrows the root. A limit of 0 is the default. */
DiskSpace *disk_space_new(const char *root, guint64 limit);
void disk_space_free(DiskSpace *space);

guint64 disk_space_limit(DiskSpace *space);

/* What columns may take. This waits for no writer. */
guint64 disk_space_capacity(DiskSpace *space);

/* A temporary name that no other file has. Its size counts as the space that was reserved. */
Digest disk_space_temporary_name(DiskSpace *space);

typedef enum {
    DISK_GRANTED,
    DISK_OVER_LIMIT,
    DISK_FULL, /* but for the twentieth that is left free */
} DiskGrant;

/* For bytes that are about to be written. Columns evict columns. An index evicts columns first, and
 * then other indexes. */
DiskGrant disk_space_reserve(DiskSpace *space, DiskKind kind, guint64 bytes);

/* Ends reservations, whose bytes are now either in a segment or gone. */
void disk_space_release(DiskSpace *space, DiskKind kind, guint64 bytes, gboolean published);

/* Evicts down to the limit, as far as this kind may. */
void disk_space_trim(DiskSpace *space, DiskKind kind);
