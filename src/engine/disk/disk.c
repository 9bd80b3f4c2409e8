/* The disk cache as a whole: its areas, and what they can hold. */
#include "engine/disk/area.h"
#include "engine/disk/location.h"

struct Disk {
    char *root;
    gboolean is_default;
    char *tmpdir;
    guint64 size_limit;
    gsize memory_limit;
    guint threads;

    GMutex lock;        /* held while the areas are chosen, which looks at filesystems */
    gint has_areas;     /* atomic; they never change afterwards */
    DiskArea *areas[2]; /* by DiskKind */
};

static DiskArea *area_new(const Disk *disk, const char *root, guint64 size_limit,
                          gsize memory_limit)
{
    DiskArea *area = g_new0(DiskArea, 1);
    area->root = g_strdup(root);
    area->listings = disk_listings_new(area->root, memory_limit);
    area->descriptors = disk_descriptors_new(area->root, area->listings, disk->threads);
    area->space = disk_space_new(area->root, size_limit);
    return area;
}

static void area_free(DiskArea *area)
{
    disk_space_free(area->space);
    disk_descriptors_free(area->descriptors);
    disk_listings_free(area->listings);
    g_free(area->root);
    g_free(area);
}

Disk *disk_new(const char *directory, guint64 size_limit, gsize memory_limit, guint threads)
{
    Disk *disk = g_new0(Disk, 1);
    disk->root = disk_location_root(directory);
    disk->is_default = directory == NULL;
    disk->tmpdir = g_strdup(g_getenv("TMPDIR"));
    disk->size_limit = size_limit;
    disk->memory_limit = memory_limit;
    disk->threads = threads;
    g_mutex_init(&disk->lock);
    return disk;
}

void disk_free(Disk *disk)
{
    if (disk->areas[DISK_COLUMNS] != disk->areas[DISK_INDEX])
        g_clear_pointer(&disk->areas[DISK_COLUMNS], area_free);
    g_clear_pointer(&disk->areas[DISK_INDEX], area_free);
    g_mutex_clear(&disk->lock);
    g_free(disk->tmpdir);
    g_free(disk->root);
    g_free(disk);
}

/* A home on a network has a small quota, of which its free space says nothing. It keeps the row
 * indexes, since those then serve on every host. */
static void choose_areas(Disk *disk)
{
    if (!disk->is_default || !disk_location_volume(disk->root).is_network) {
        disk->areas[DISK_INDEX] = area_new(disk, disk->root, disk->size_limit, disk->memory_limit);
        disk->areas[DISK_COLUMNS] = disk->areas[DISK_INDEX];
        return;
    }
    guint64 home_limit = disk->size_limit ? disk->size_limit : DISK_LEAST_DEFAULT;
    disk->areas[DISK_INDEX] = area_new(disk, disk->root, home_limit, disk->memory_limit / 4);
    g_autofree char *local = disk_location_local_root(disk->tmpdir);
    if (local)
        disk->areas[DISK_COLUMNS] =
            area_new(disk, local, disk->size_limit, disk->memory_limit / 4 * 3);
}

DiskArea *disk_area(Disk *disk, DiskKind kind)
{
    if (!g_atomic_int_get(&disk->has_areas)) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&disk->lock);
        if (!disk->areas[DISK_INDEX])
            choose_areas(disk);
        g_atomic_int_set(&disk->has_areas, TRUE);
    }
    return disk->areas[kind];
}

gboolean disk_takes(Disk *disk, DiskKind kind)
{
    return disk_area(disk, kind) != NULL;
}

guint64 disk_limit(Disk *disk)
{
    DiskKind kind = disk_takes(disk, DISK_COLUMNS) ? DISK_COLUMNS : DISK_INDEX;
    return disk_space_limit(disk_area(disk, kind)->space);
}

guint64 disk_capacity(Disk *disk)
{
    DiskArea *area = disk_area(disk, DISK_COLUMNS);
    if (!area || g_get_monotonic_time() < __atomic_load_n(&area->failed_until, __ATOMIC_RELAXED))
        return 0;
    return disk_space_capacity(area->space);
}

gboolean disk_has_skipped(Disk *disk)
{
    DiskArea *columns = disk_area(disk, DISK_COLUMNS);
    return g_atomic_int_get(&disk_area(disk, DISK_INDEX)->skipped) ||
           (columns && g_atomic_int_get(&columns->skipped));
}
