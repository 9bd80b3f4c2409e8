/* The reading side of the disk cache. A segment takes only the parts that no other has, so an
 * entry is gathered from all segments of its version. */
#include "engine/disk/area.h"

struct DiskEntry {
    DiskArea *area;
    GPtrArray *segments; /* those that the addresses point into */
    DiskAddress parts[]; /* without a segment for an absent part */
};

static void gather_parts(DiskEntry *entry, DiskSegment *segment, const DiskLocator *locator)
{
    g_autofree DiskStored *stored = g_new(DiskStored, locator->n_stored + 1);
    if (!disk_descriptors_read_header(entry->area->descriptors, segment, locator, stored))
        return;
    g_ptr_array_add(entry->segments, disk_segment_ref(segment));
    guint64 position = locator->position + disk_header_length(locator->n_stored);
    for (guint i = 0; i < locator->n_stored; position += stored[i++].length)
        if (!entry->parts[stored[i].part].segment)
            entry->parts[stored[i].part] = (DiskAddress){segment, locator, stored[i], position};
}

static gboolean has_wanted(const DiskEntry *entry, const guint8 *wanted, guint n_parts)
{
    for (guint i = 0; i < n_parts; i++)
        if ((!wanted || wanted[i]) && !entry->parts[i].segment)
            return FALSE;
    return entry->segments->len > 0;
}

DiskEntry *disk_entry_gather(DiskArea *area, const DiskListing *listing, DiskKey key,
                             const guint8 *wanted, guint n_parts)
{
    DiskEntry *entry = g_malloc0(sizeof *entry + n_parts * sizeof(DiskAddress));
    entry->area = area;
    entry->segments = g_ptr_array_new_with_free_func(disk_segment_unref);
    const DiskLocator like = {.key = key, .n_parts = (guint16)n_parts};
    for (guint i = 0; i < listing->count && n_parts <= DISK_MAX_PARTS; i++) {
        const DiskSpan *span = &listing->spans[i];
        if (key.record < span->first_record || key.record > span->last_record)
            continue;
        const DiskLocator *end = span->segment->table + span->segment->n_entries;
        for (const DiskLocator *at = disk_segment_seek(span->segment, &like);
             at && at < end && disk_locator_compare(at, &like) == 0; at++)
            gather_parts(entry, span->segment, at);
        if (has_wanted(entry, wanted, n_parts))
            break;
    }
    return entry;
}

void disk_entry_free(DiskEntry *entry)
{
    g_ptr_array_unref(entry->segments);
    g_free(entry);
}

const DiskSegment *disk_entry_segment(const DiskEntry *entry, guint part)
{
    return entry->parts[part].segment;
}

guint32 disk_entry_length(const DiskEntry *entry, guint part)
{
    return entry->parts[part].stored.length;
}

void disk_entry_note_use(DiskEntry *entry, guint part)
{
    disk_descriptors_touch(entry->area->descriptors, entry->parts[part].segment);
}

static gboolean read_part(DiskEntry *entry, guint part, guint8 *bytes)
{
    return entry->parts[part].segment &&
           disk_descriptors_read_part(entry->area->descriptors, &entry->parts[part], bytes);
}

gboolean disk_entry_read(DiskEntry *entry, guint part, guint8 *bytes)
{
    if (!read_part(entry, part, bytes))
        return FALSE;
    disk_entry_note_use(entry, part);
    return TRUE;
}

void disk_entry_advise(DiskEntry *entry, guint part)
{
    disk_descriptors_advise(entry->area->descriptors, &entry->parts[part]);
}

guint8 *disk_entry_dup(DiskEntry *entry, guint part)
{
    g_autofree guint8 *bytes = g_malloc((gsize)disk_entry_length(entry, part) + 1);
    return read_part(entry, part, bytes) ? g_steal_pointer(&bytes) : NULL;
}

DiskEntry *disk_find(Disk *disk, const Digest *version, DiskKey key, const guint8 *wanted,
                     guint n_parts)
{
    DiskArea *area = disk_area(disk, DISK_COLUMNS);
    /* A segment that has vanished may have been merged into a new one, so look once more. */
    g_autoptr(DiskListing) tried = NULL;
    for (guint attempt = 0; area && attempt < 2; attempt++) {
        g_autoptr(DiskListing) listing = disk_listings_get(area->listings, version, DISK_COLUMNS);
        if (listing == tried || listing->count == 0)
            break;
        g_autoptr(DiskEntry) entry = disk_entry_gather(area, listing, key, wanted, n_parts);
        if (has_wanted(entry, wanted, n_parts))
            return g_steal_pointer(&entry);
        if (!tried)
            tried = g_steal_pointer(&listing);
    }
    return NULL;
}

gboolean disk_has_content(Disk *disk, const Digest *version, guint32 content)
{
    DiskArea *area = disk_area(disk, DISK_COLUMNS);
    if (!area)
        return FALSE;
    g_autoptr(DiskListing) listing = disk_listings_get(area->listings, version, DISK_COLUMNS);
    const DiskLocator like = {.key.content = content};
    for (guint i = 0; i < listing->count; i++) {
        const DiskLocator *found = disk_segment_seek(listing->spans[i].segment, &like);
        if (found && found->key.content == content)
            return TRUE;
    }
    return FALSE;
}

void disk_read_index(Disk *disk, const Digest *version, DiskIndexFunc found, gpointer data)
{
    DiskArea *area = disk_area(disk, DISK_INDEX);
    disk_listings_expire(area->listings, version, DISK_INDEX);
    g_autoptr(DiskListing) listing = disk_listings_get(area->listings, version, DISK_INDEX);
    g_autoptr(GArray) entries = disk_listing_entries(listing);
    for (guint i = 0; i < entries->len; i++) {
        DiskKey key = g_array_index(entries, DiskLocator, i).key;
        g_autoptr(DiskEntry) entry = disk_entry_gather(area, listing, key, NULL, 1);
        guint32 length = disk_entry_length(entry, 0);
        g_autofree guint8 *bytes = g_malloc((gsize)length + 1);
        if (disk_entry_read(entry, 0, bytes))
            found(data, key, (DiskPart){bytes, length});
    }
}
