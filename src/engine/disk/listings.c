/* Loads listings, and drops the least recently used. */
#include "engine/disk/listings.h"

#include "base/lru.h"

/* What other daemons write shows after this long. */
#define TRUST_US (2 * G_TIME_SPAN_SECOND)

/* Of a slot beyond its segments: itself, its listing, and its entry in the LRU. */
#define SLOT_OVERHEAD 192

typedef struct {
    Digest id; /* of the version and the kind */
    DiskListing *listing;
    gsize memory;
    gint64 trusted_until;
    gboolean loading; /* by one thread, for which the others wait; the slot stays meanwhile */
} Slot;

struct DiskListings {
    const char *root;
    gsize memory_limit;

    GMutex lock; /* guards the rest and all slots; never held across I/O */
    GCond loaded;
    Lru *slots; /* by id */
    gsize memory;
};

DiskListing *disk_listing_new(const GPtrArray *segments)
{
    DiskListing *listing =
        g_atomic_rc_box_alloc(sizeof *listing + segments->len * sizeof(DiskSpan));
    listing->count = segments->len;
    for (guint i = 0; i < segments->len; i++) {
        DiskSegment *segment = disk_segment_ref(segments->pdata[i]);
        listing->spans[i] = (DiskSpan){segment->first_record, segment->last_record, segment};
    }
    return listing;
}

static void listing_clear(gpointer data)
{
    DiskListing *listing = data;
    for (guint i = 0; i < listing->count; i++)
        disk_segment_unref(listing->spans[i].segment);
}

void disk_listing_unref(DiskListing *listing)
{
    g_atomic_rc_box_release_full(listing, listing_clear);
}

GArray *disk_listing_entries(const DiskListing *listing)
{
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(DiskLocator));
    for (guint i = 0; i < listing->count; i++) {
        const DiskSegment *segment = listing->spans[i].segment;
        g_array_append_vals(all, segment->table, (guint)segment->n_entries);
    }
    g_array_sort(all, disk_locator_compare);

    GArray *distinct = g_array_new(FALSE, FALSE, sizeof(DiskLocator));
    for (guint i = 0; i < all->len; i++) {
        const DiskLocator *locator = &g_array_index(all, DiskLocator, i);
        if (i == 0 || disk_locator_compare(locator - 1, locator) != 0)
            g_array_append_vals(distinct, locator, 1);
    }
    return distinct;
}

static void slot_free(gpointer data)
{
    Slot *slot = data;
    disk_listing_unref(slot->listing);
    g_free(slot);
}

DiskListings *disk_listings_new(const char *root, gsize memory_limit)
{
    DiskListings *listings = g_new0(DiskListings, 1);
    listings->root = root;
    listings->memory_limit = memory_limit;
    g_mutex_init(&listings->lock);
    g_cond_init(&listings->loaded);
    listings->slots = lru_new(digest_hash, digest_equal, slot_free);
    return listings;
}

void disk_listings_free(DiskListings *listings)
{
    lru_free(listings->slots);
    g_cond_clear(&listings->loaded);
    g_mutex_clear(&listings->lock);
    g_free(listings);
}

static Digest slot_id(const Digest *version, DiskKind kind)
{
    return (Digest){.high = version->high ^ kind, .low = version->low};
}

static DiskSegment *load_segment(const char *root, const DiskFile *file)
{
    DiskSegment *segment = NULL;
    g_auto(DiskFd) fd = disk_directory_open(root, file);
    if (fd >= 0 && disk_segment_load(fd, file, &segment) == DISK_DAMAGED)
        disk_directory_remove(root, file);
    return segment;
}

/* Reads only the tables that are not in known, which may be NULL. */
static DiskListing *load(const char *root, const Digest *version, DiskKind kind,
                         const DiskListing *known)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(digest_hash, digest_equal);
    for (guint i = 0; known && i < known->count; i++) {
        DiskSegment *segment = known->spans[i].segment;
        if (!g_atomic_int_get(&segment->gone))
            g_hash_table_insert(by_name, &segment->file.name, segment);
    }
    g_autoptr(GPtrArray) segments = g_ptr_array_new_with_free_func(disk_segment_unref);
    g_autoptr(GArray) files = disk_directory_list(root, version, kind);
    for (guint i = 0; i < files->len; i++) {
        const DiskFile *file = &g_array_index(files, DiskFile, i);
        DiskSegment *segment = g_hash_table_lookup(by_name, &file->name);
        segment = segment ? disk_segment_ref(segment) : load_segment(root, file);
        if (segment)
            g_ptr_array_add(segments, segment);
    }
    return disk_listing_new(segments);
}

/* This slot stays whatever its size, or each lookup would read its tables anew. */
static void trim(DiskListings *listings, const Slot *current)
{
    LruIter iter = lru_iter(listings->slots);
    for (Slot *slot; listings->memory > listings->memory_limit && (slot = lru_next(&iter));) {
        if (slot != current && !slot->loading) {
            listings->memory -= slot->memory;
            lru_remove(listings->slots, &slot->id);
        }
    }
}

/* Takes over the listing. */
static void fill(DiskListings *listings, Slot *slot, DiskListing *listing)
{
    g_clear_pointer(&slot->listing, disk_listing_unref);
    slot->listing = listing;
    listings->memory -= slot->memory;
    slot->memory = SLOT_OVERHEAD;
    for (guint i = 0; i < listing->count; i++)
        slot->memory += sizeof(DiskSpan) + g_atomic_rc_box_get_size(listing->spans[i].segment);
    listings->memory += slot->memory;
    trim(listings, slot);
}

/* With the lock, which it releases meanwhile. */
static void reload(DiskListings *listings, Slot *slot, const Digest *version, DiskKind kind)
{
    slot->loading = TRUE;
    slot->trusted_until = G_MAXINT64; /* unless it expires meanwhile */
    const DiskListing *known = slot->listing;
    g_mutex_unlock(&listings->lock);
    DiskListing *listing = load(listings->root, version, kind, known);
    g_mutex_lock(&listings->lock);

    fill(listings, slot, listing);
    slot->trusted_until = MIN(slot->trusted_until, g_get_monotonic_time() + TRUST_US);
    slot->loading = FALSE;
    g_cond_broadcast(&listings->loaded);
}

DiskListing *disk_listings_get(DiskListings *listings, const Digest *version, DiskKind kind)
{
    Digest id = slot_id(version, kind);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listings->lock);
    Slot *slot;
    while ((slot = lru_use(listings->slots, &id)) && slot->loading)
        g_cond_wait(&listings->loaded, &listings->lock);
    if (!slot) {
        slot = g_new0(Slot, 1);
        slot->id = id;
        lru_add(listings->slots, &slot->id, slot);
    }
    if (g_get_monotonic_time() >= slot->trusted_until)
        reload(listings, slot, version, kind);
    return g_atomic_rc_box_acquire(slot->listing);
}

void disk_listings_add(DiskListings *listings, DiskSegment *segment)
{
    Digest id = slot_id(&segment->file.version, segment->file.kind);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listings->lock);
    Slot *slot = lru_use(listings->slots, &id);
    if (!slot)
        return;
    if (slot->loading) {
        slot->trusted_until = 0;
        return;
    }
    g_autoptr(GPtrArray) segments = g_ptr_array_sized_new(slot->listing->count + 1);
    for (guint i = 0; i < slot->listing->count; i++) {
        DiskSegment *other = slot->listing->spans[i].segment;
        if (!digest_equal(&other->file.name, &segment->file.name))
            g_ptr_array_add(segments, other);
    }
    g_ptr_array_add(segments, segment);
    fill(listings, slot, disk_listing_new(segments));
}

void disk_listings_expire(DiskListings *listings, const Digest *version, DiskKind kind)
{
    Digest id = slot_id(version, kind);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&listings->lock);
    Slot *slot = lru_peek(listings->slots, &id);
    if (slot)
        slot->trusted_until = 0;
}
