/* Keeps a root under its limit, and out of the last twentieth of its disk.
 *
 * Its size is what the last scan found, plus what this daemon has written since. Other daemons
 * write too, so a scan is repeated after a minute, and after a sixteenth of the limit unless that
 * would take more than a sixteenth of the time. When space is needed an eighth of the limit is
 * freed, so that a full cache is not scanned for each segment. */
#include "engine/disk/space.h"

#include "engine/disk/location.h"

#define BLOCK 4096
#define DEFAULT_SHARE 10
#define SLACK_SHARE 8
#define RESCAN_SHARE 16
#define RESCAN_AFTER_US G_TIME_SPAN_MINUTE
#define REMEASURE_AFTER_US (100 * G_TIME_SPAN_MILLISECOND)

/* Of what is reserved, about so much may still be in a writer's buffer. */
#define UNWRITTEN ((guint64)192 << 10)

/* Scanning so few files takes no time to speak of. */
#define FEW_FILES 64

struct DiskSpace {
    const char *root;
    gboolean has_default_limit;
    guint64 daemon;   /* random; the high half of its temporary names */
    guint64 capacity; /* atomic */

    /* Guards the rest. It is held during a scan, for which only other writers wait. */
    GMutex lock;
    guint64 limit;
    guint64 ceiling; /* the size at which only a twentieth of the disk would be left */
    guint64 n_temporaries;
    guint64 reserved; /* by writers that have not finished */
    guint64 bytes[2]; /* in segments, by DiskKind */
    guint64 fixed;    /* in other daemons' temporaries, and in files that could not be removed */
    guint64 reserved_since_scan;
    gint64 earliest_scan; /* for the sake of other daemons' writes */
    gint64 latest_scan;   /* 0 before the first */
    gint64 next_measure;
};

DiskSpace *disk_space_new(const char *root, guint64 limit)
{
    DiskSpace *space = g_new0(DiskSpace, 1);
    space->root = root;
    space->has_default_limit = limit == 0;
    space->capacity = space->limit = limit ? limit : DISK_LEAST_DEFAULT;
    space->daemon = (guint64)g_random_int() << 32 | g_random_int();
    g_mutex_init(&space->lock);
    return space;
}

void disk_space_free(DiskSpace *space)
{
    g_mutex_clear(&space->lock);
    g_free(space);
}

Digest disk_space_temporary_name(DiskSpace *space)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&space->lock);
    return (Digest){.high = space->daemon, .low = space->n_temporaries++};
}

static guint64 total(const DiskSpace *space)
{
    return space->reserved + space->bytes[DISK_INDEX] + space->bytes[DISK_COLUMNS] + space->fixed;
}

/* The cache's own bytes count as free, or the default limit would shrink as it fills. */
static void measure(DiskSpace *space)
{
    DiskVolume volume = disk_location_volume(space->root);
    if (space->has_default_limit)
        space->limit = MAX(DISK_LEAST_DEFAULT, (volume.free + total(space)) / DEFAULT_SHARE);
    guint64 on_disk = total(space) - MIN(space->reserved, UNWRITTEN);
    gint64 ceiling = (gint64)on_disk + disk_volume_usable(&volume);
    space->ceiling = (guint64)MAX(ceiling, 0);
    space->next_measure = g_get_monotonic_time() + REMEASURE_AFTER_US;

    guint64 most = MIN(space->limit, space->ceiling);
    guint64 others = space->bytes[DISK_INDEX] + space->fixed;
    __atomic_store_n(&space->capacity, most - MIN(most, others), __ATOMIC_RELAXED);
}

static void measure_if_due(DiskSpace *space)
{
    if (g_get_monotonic_time() >= space->next_measure)
        measure(space);
}

/* Whole blocks, and one for the directory. */
static guint64 footprint(const DiskFileStat *file)
{
    return (file->size + BLOCK - 1) / BLOCK * BLOCK + BLOCK;
}

static int compare_use(gconstpointer a, gconstpointer b)
{
    gint64 x = ((const DiskFileStat *)a)->used;
    gint64 y = ((const DiskFileStat *)b)->used;
    return (x > y) - (x < y);
}

static void count_temporary(DiskSpace *space, const DiskFileStat *file)
{
    if (file->file.name.high == space->daemon && space->reserved > 0)
        return;
    gboolean abandoned = ABS(g_get_real_time() - file->used) > DISK_ABANDONED_AFTER_US;
    if (!abandoned || !disk_directory_remove(space->root, &file->file))
        space->fixed += footprint(file);
}

/* Counts the cache anew, and returns its files, the longest unused first. */
static GArray *scan(DiskSpace *space)
{
    gint64 start = g_get_monotonic_time();
    GArray *files = disk_directory_scan(space->root);
    g_array_sort(files, compare_use);
    space->bytes[DISK_INDEX] = space->bytes[DISK_COLUMNS] = space->fixed = 0;
    for (guint i = 0; i < files->len; i++) {
        const DiskFileStat *file = &g_array_index(files, DiskFileStat, i);
        if (file->file.temporary)
            count_temporary(space, file);
        else
            space->bytes[file->file.kind] += footprint(file);
    }
    measure(space);
    space->reserved_since_scan = 0;
    gint64 end = g_get_monotonic_time();
    space->earliest_scan = files->len > FEW_FILES ? end + RESCAN_SHARE * (end - start) : 0;
    space->latest_scan = end + RESCAN_AFTER_US;
    return files;
}

static gboolean scan_is_due(const DiskSpace *space)
{
    gint64 now = g_get_monotonic_time();
    return now >= space->latest_scan || (now >= space->earliest_scan &&
                                         space->reserved_since_scan > space->limit / RESCAN_SHARE);
}

guint64 disk_space_limit(DiskSpace *space)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&space->lock);
    measure_if_due(space);
    return space->limit;
}

guint64 disk_space_capacity(DiskSpace *space)
{
    if (g_mutex_trylock(&space->lock)) {
        measure_if_due(space);
        /* Only where the disk is what binds does it matter how much the cache holds already. */
        if (space->latest_scan == 0 && space->ceiling < space->limit)
            g_array_unref(scan(space));
        g_mutex_unlock(&space->lock);
    }
    return __atomic_load_n(&space->capacity, __ATOMIC_RELAXED);
}

/* The size that the cache may have with these bytes. With none, only the limit counts: a disk that
 * others have filled is no reason to empty the cache. */
static guint64 bound(const DiskSpace *space, guint64 bytes)
{
    return bytes == 0 ? space->limit : MIN(space->limit, space->ceiling);
}

static gboolean fits(const DiskSpace *space, guint64 bytes)
{
    return total(space) + bytes <= bound(space, bytes);
}

/* Whether the bytes would fit if everything that they may evict were gone. */
static gboolean can_fit(const DiskSpace *space, DiskKind kind, guint64 bytes)
{
    guint64 indexes = kind == DISK_INDEX ? 0 : space->bytes[DISK_INDEX];
    return space->reserved + space->fixed + indexes + bytes <= bound(space, bytes);
}

static void choose_victims(DiskSpace *space, const GArray *files, DiskKind kind, guint64 down_to,
                           GArray *victims)
{
    for (guint i = 0; i < files->len && total(space) > down_to; i++) {
        const DiskFileStat *file = &g_array_index(files, DiskFileStat, i);
        if (file->file.temporary || file->file.kind != kind)
            continue;
        space->bytes[kind] -= footprint(file);
        g_array_append_vals(victims, file, 1);
    }
}

/* Returns the files to evict, which already count as gone; or NULL. */
static GArray *make_space(DiskSpace *space, DiskKind kind, guint64 bytes)
{
    measure_if_due(space);
    if (!scan_is_due(space) && (fits(space, bytes) || !can_fit(space, kind, bytes)))
        return NULL;

    g_autoptr(GArray) files = scan(space);
    GArray *victims = g_array_new(FALSE, FALSE, sizeof(DiskFileStat));
    if (!can_fit(space, kind, bytes))
        bytes = 0;
    guint64 most = bound(space, bytes);
    guint64 ample = most - MIN(most, bytes + most / SLACK_SHARE);
    if (!fits(space, bytes))
        choose_victims(space, files, DISK_COLUMNS, ample, victims);
    if (!fits(space, bytes))
        choose_victims(space, files, DISK_INDEX, ample, victims);
    return victims;
}

/* Without the lock, since freeing a large file takes a good part of the time of writing it. */
static void evict(DiskSpace *space, const GArray *victims)
{
    for (guint i = 0; victims && i < victims->len; i++) {
        const DiskFileStat *file = &g_array_index(victims, DiskFileStat, i);
        if (!disk_directory_remove(space->root, &file->file)) {
            g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&space->lock);
            space->fixed += footprint(file);
        }
    }
}

DiskGrant disk_space_reserve(DiskSpace *space, DiskKind kind, guint64 bytes)
{
    DiskGrant grant = DISK_GRANTED;
    g_mutex_lock(&space->lock);
    g_autoptr(GArray) victims = make_space(space, kind, bytes);
    if (fits(space, bytes)) {
        space->reserved += bytes;
        space->reserved_since_scan += bytes;
    } else {
        grant = bound(space, bytes) < space->limit ? DISK_FULL : DISK_OVER_LIMIT;
    }
    g_mutex_unlock(&space->lock);
    evict(space, victims);
    return grant;
}

void disk_space_release(DiskSpace *space, DiskKind kind, guint64 bytes, gboolean published)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&space->lock);
    space->reserved -= bytes;
    if (published)
        space->bytes[kind] += bytes;
}

void disk_space_trim(DiskSpace *space, DiskKind kind)
{
    disk_space_reserve(space, kind, 0);
}
