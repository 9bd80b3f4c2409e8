/* The bytes of a segment, one file of the disk cache. docs/cache.md describes them. */
#pragma once

#include "engine/disk/directory.h"

/* Every segment starts with these 8 bytes. */
#define DISK_MAGIC "hipofs\0\1"
#define DISK_MAGIC_LENGTH 8

#define DISK_MAX_PARTS G_MAXUINT16

/* Where an entry is, as in a segment's table on disk. */
typedef struct {
    DiskKey key;
    guint16 n_parts;
    guint16 n_stored; /* how many of them are in this segment */
    guint32 length;   /* of the entry, with its header */
    guint64 position;
} DiskLocator;

/* A stored part, as in its entry's header on disk. */
typedef struct {
    guint32 part;
    guint32 length;
    guint64 checksum;
} DiskStored;

typedef struct {
    guint64 table_position;
    guint64 n_entries;
    guint64 checksum;
} DiskFoot;

/* Orders by content, record and n_parts. */
int disk_locator_compare(gconstpointer a, gconstpointer b);

gsize disk_header_length(gsize n_stored);

/* The checksums of a part, of an entry's list of parts, and of a table. */
guint64 disk_part_checksum(const DiskFile *file, const DiskLocator *locator, guint32 part,
                           const void *bytes, gsize length);
guint64 disk_list_checksum(const DiskFile *file, const DiskLocator *locator, const void *stored);
guint64 disk_table_checksum(const DiskFile *file, const void *table, gsize n_entries);

/* A segment's table in memory. Immutable, but for the atomic fields. */
typedef struct {
    DiskFile file;
    guint64 size;
    guint32 first_record; /* the lowest and the highest of any entry */
    guint32 last_record;
    gint gone;    /* atomic: it was found damaged or deleted */
    gint touched; /* atomic: when its use was last noted on disk, or -1; see descriptors.c */
    gsize n_entries;
    DiskLocator table[];
} DiskSegment;

/* Copies the table, which is sorted. */
DiskSegment *disk_segment_new(const DiskFile *file, guint64 size, const void *table,
                              gsize n_entries);
DiskSegment *disk_segment_ref(DiskSegment *segment);
void disk_segment_unref(gpointer segment);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DiskSegment, disk_segment_unref)

typedef enum {
    DISK_SOUND,
    DISK_DAMAGED,
    DISK_UNREADABLE, /* which may pass */
} DiskVerdict;

DiskVerdict disk_segment_load(int fd, const DiskFile *file, DiskSegment **segment);

/* The first of the table that does not come before like, or NULL. */
const DiskLocator *disk_segment_seek(const DiskSegment *segment, const DiskLocator *like);

/* Fills locator->n_stored elements. Their bytes follow the header, one after another. */
DiskVerdict disk_segment_read_header(const DiskSegment *segment, int fd, const DiskLocator *locator,
                                     DiskStored *stored);

/* A stored part, and where it is. */
typedef struct {
    DiskSegment *segment;
    const DiskLocator *locator;
    DiskStored stored;
    guint64 position;
} DiskAddress;

DiskVerdict disk_segment_read_part(const DiskAddress *address, int fd, guint8 *bytes);
