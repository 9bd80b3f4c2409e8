/* What a daemon remembers of the disk cache: the segments of recent versions, with their tables. */
#pragma once

#include "engine/disk/segment.h"

/* The records are the segment's, side by side so that a lookup passes over hundreds quickly. */
typedef struct {
    guint32 first_record;
    guint32 last_record;
    DiskSegment *segment;
} DiskSpan;

/* Segments of one version and kind. It is shared and immutable. */
typedef struct {
    guint count;
    DiskSpan spans[];
} DiskListing;

/* Of these DiskSegments. */
DiskListing *disk_listing_new(const GPtrArray *segments);
void disk_listing_unref(DiskListing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DiskListing, disk_listing_unref)

/* A DiskLocator for each different entry, in order. */
GArray *disk_listing_entries(const DiskListing *listing);

typedef struct DiskListings DiskListings;

/* Borrows the root. */
DiskListings *disk_listings_new(const char *root, gsize memory_limit);
void disk_listings_free(DiskListings *listings);

/* As the directory was a moment ago. */
DiskListing *disk_listings_get(DiskListings *listings, const Digest *version, DiskKind kind);

/* Adds a segment that this daemon has written, without a look at the directory. */
void disk_listings_add(DiskListings *listings, DiskSegment *segment);

/* Makes the next disk_listings_get() look at the directory. */
void disk_listings_expire(DiskListings *listings, const Digest *version, DiskKind kind);
