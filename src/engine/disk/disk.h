/* The disk cache: checksummed entries in immutable segment files, shared between daemons.
 *
 * An entry belongs to one version of a file, and within it to a content (a bank, or a kind of row
 * index) and a record. It has numbered parts, of which some may be absent. Whatever goes wrong in
 * reading is a miss. All functions may be called from any thread. */
#pragma once

#include "base/digest.h"

typedef struct Disk Disk;

typedef enum {
    DISK_INDEX,   /* small, read all at once, and evicted last */
    DISK_COLUMNS, /* read part by part */
} DiskKind;

typedef struct {
    guint32 content;
    guint32 record;
} DiskKey;

typedef struct {
    const void *bytes; /* NULL for an absent part; a part that is present may be empty */
    guint32 length;
} DiskPart;

/* directory is absolute, or NULL for the default. A size_limit of 0 is a tenth of the free space
 * and at least 2 GiB. memory_limit bounds the segment tables that it remembers, and it keeps enough
 * files open for this many reading threads. It touches no file before the first use. */
Disk *disk_new(const char *directory, guint64 size_limit, gsize memory_limit, guint threads);
void disk_free(Disk *disk);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Disk, disk_free)

/* Whether it stores this kind: by default, columns need a local disk. */
gboolean disk_takes(Disk *disk, DiskKind kind);

/* The size limit, also where it is the default. */
guint64 disk_limit(Disk *disk);

/* About how many bytes of columns it can hold, counting what it may evict. It is 0 if it takes
 * none, and for a minute after a write has failed. A repeated call is cheap. */
guint64 disk_capacity(Disk *disk);

/* Whether an entry has been skipped for lack of space. */
gboolean disk_has_skipped(Disk *disk);

#define DISK_MAX_HABITS ((gsize)2 << 20)

/* One text of up to DISK_MAX_HABITS bytes is stored with the cache. This gives it for g_free(), or
 * NULL. */
char *disk_read_habits(Disk *disk);

/* Replaces it by what update makes of it, while other daemons wait. It fails silently. */
void disk_update_habits(Disk *disk, char *(*update)(gpointer data, const char *stored),
                        gpointer data);

/* Calls found for each sound DISK_INDEX entry of the version. Those have one part. */
typedef void (*DiskIndexFunc)(gpointer data, DiskKey key, DiskPart part);
void disk_read_index(Disk *disk, const Digest *version, DiskIndexFunc found, gpointer data);

/* Whether the version has any DISK_COLUMNS entry of this content. A repeated call costs no I/O. */
gboolean disk_has_content(Disk *disk, const Digest *version, guint32 content);

typedef struct DiskEntry DiskEntry;

/* A DISK_COLUMNS entry of n_parts that has all parts whose flag is set in wanted, or NULL. It need
 * not have the others, even if the cache does. */
DiskEntry *disk_find(Disk *disk, const Digest *version, DiskKey key, const guint8 *wanted,
                     guint n_parts);
void disk_entry_free(DiskEntry *entry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DiskEntry, disk_entry_free)

guint32 disk_entry_length(const DiskEntry *entry, guint part);

/* Reads and verifies a part. A damaged segment is removed, so that it can be written anew. */
gboolean disk_entry_read(DiskEntry *entry, guint part, guint8 *bytes);

/* Has the kernel begin to fetch a part. */
void disk_entry_advise(DiskEntry *entry, guint part);

/* Writes one segment, and belongs to one thread. */
typedef struct DiskWriter DiskWriter;

DiskWriter *disk_writer_new(Disk *disk, const Digest *version, DiskKind kind);

/* The bytes are written or copied before this returns. A failure shows at the end. A part that the
 * cache holds already only counts as read. An entry that it has no space for is skipped. */
void disk_writer_add(DiskWriter *writer, DiskKey key, const DiskPart *parts, guint n_parts);

/* Publishes the segment, evicts down to the size limit, frees the writer, and adds the bytes that
 * were written to *written. */
gboolean disk_writer_finish(DiskWriter *writer, guint64 *written, GError **error);
