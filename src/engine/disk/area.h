/* An area is one root of the disk cache, with all that a daemon knows of it. */
#pragma once

#include "engine/disk/descriptors.h"
#include "engine/disk/space.h"

/* Each part has its own lock. */
typedef struct {
    char *root;
    DiskListings *listings;
    DiskDescriptors *descriptors;
    DiskSpace *space;
    gint is_merging;     /* atomic: a writer is merging small segments */
    gint skipped;        /* atomic: there was no space for an entry */
    gint64 failed_until; /* atomic: it counts as unwritable until then */
} DiskArea;

/* The one for this kind, or NULL if it is not stored. Both kinds have the same, unless the default
 * directory is on a network. */
DiskArea *disk_area(Disk *disk, DiskKind kind);

/* The parts of an entry that the listed segments have between them, which may be none. It looks no
 * further once it has those whose flag is set in wanted; NULL wants all. */
DiskEntry *disk_entry_gather(DiskArea *area, const DiskListing *listing, DiskKey key,
                             const guint8 *wanted, guint n_parts);

/* The segment that has the part, or NULL. */
const DiskSegment *disk_entry_segment(const DiskEntry *entry, guint part);

/* Defers the eviction of a part that is present. */
void disk_entry_note_use(DiskEntry *entry, guint part);

/* The part's bytes for g_free(), never NULL for an empty one; NULL if it is absent or damaged. This
 * does not count as a use. */
guint8 *disk_entry_dup(DiskEntry *entry, guint part);
