/* Access to listed segments through a cache of open files. A segment that turns out to be damaged
 * is removed, and one that cannot be read is dropped from its listing. */
#pragma once

#include "engine/disk/listings.h"

typedef struct DiskDescriptors DiskDescriptors;

/* Borrows the root and the listings. */
DiskDescriptors *disk_descriptors_new(const char *root, DiskListings *listings, guint threads);
void disk_descriptors_free(DiskDescriptors *descriptors);

gboolean disk_descriptors_read_header(DiskDescriptors *descriptors, DiskSegment *segment,
                                      const DiskLocator *locator, DiskStored *stored);
gboolean disk_descriptors_read_part(DiskDescriptors *descriptors, const DiskAddress *address,
                                    guint8 *bytes);
void disk_descriptors_advise(DiskDescriptors *descriptors, const DiskAddress *address);

/* Notes on disk that the segment is in use, which defers its eviction. */
void disk_descriptors_touch(DiskDescriptors *descriptors, DiskSegment *segment);

/* Lets go of the open files, so that those that were evicted free their space. */
void disk_descriptors_close(DiskDescriptors *descriptors);
