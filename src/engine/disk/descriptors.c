/* Keeps the segments open that were read last. */
#include "engine/disk/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/lru.h"

#define LEAST_OPEN_FILES 8

/* A segment's use is noted on disk once in each such period. */
#define TOUCH_PERIOD_US (10 * G_TIME_SPAN_SECOND)

/* Counted references keep the descriptor open while a thread reads. */
typedef struct {
    DiskFile file;
    int fd;
} OpenFile;

struct DiskDescriptors {
    const char *root;
    DiskListings *listings;
    guint most_open;

    GMutex lock; /* guards files; never held across I/O */
    Lru *files;  /* DiskFile -> a reference to an OpenFile */
};

static void open_file_close(gpointer file)
{
    close(((OpenFile *)file)->fd);
}

static void open_file_unref(OpenFile *file)
{
    g_atomic_rc_box_release_full(file, open_file_close);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OpenFile, open_file_unref)

static guint file_hash(gconstpointer file)
{
    return digest_hash(&((const DiskFile *)file)->name);
}

static gboolean file_equal(gconstpointer a, gconstpointer b)
{
    const DiskFile *x = a;
    const DiskFile *y = b;
    return digest_equal(&x->name, &y->name) && digest_equal(&x->version, &y->version) &&
           x->kind == y->kind;
}

/* Two for each thread, since a record's offsets and columns may lie in different segments. */
static guint most_open_files(guint threads)
{
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    return (guint)MAX(MIN(2 * (rlim_t)threads, limit.rlim_cur / 8), LEAST_OPEN_FILES);
}

DiskDescriptors *disk_descriptors_new(const char *root, DiskListings *listings, guint threads)
{
    DiskDescriptors *descriptors = g_new0(DiskDescriptors, 1);
    descriptors->root = root;
    descriptors->listings = listings;
    descriptors->most_open = most_open_files(threads);
    g_mutex_init(&descriptors->lock);
    descriptors->files = lru_new(file_hash, file_equal, NULL);
    return descriptors;
}

void disk_descriptors_free(DiskDescriptors *descriptors)
{
    disk_descriptors_close(descriptors);
    lru_free(descriptors->files);
    g_mutex_clear(&descriptors->lock);
    g_free(descriptors);
}

/* The oldest file if there are more than so many, for the caller to release. */
static OpenFile *take_surplus(DiskDescriptors *descriptors, guint count)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&descriptors->lock);
    OpenFile *file = lru_count(descriptors->files) > count ? lru_oldest(descriptors->files) : NULL;
    if (file)
        lru_remove(descriptors->files, &file->file);
    return file;
}

static void close_down_to(DiskDescriptors *descriptors, guint count)
{
    for (OpenFile *file; (file = take_surplus(descriptors, count));)
        open_file_unref(file);
}

void disk_descriptors_close(DiskDescriptors *descriptors)
{
    close_down_to(descriptors, 0);
}

static void lose(DiskDescriptors *descriptors, DiskSegment *segment)
{
    g_atomic_int_set(&segment->gone, TRUE);
    disk_listings_expire(descriptors->listings, &segment->file.version, segment->file.kind);
}

static OpenFile *find(DiskDescriptors *descriptors, const DiskFile *file)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&descriptors->lock);
    OpenFile *found = lru_use(descriptors->files, file);
    return found ? g_atomic_rc_box_acquire(found) : NULL;
}

static OpenFile *open_anew(DiskDescriptors *descriptors, DiskSegment *segment)
{
    int fd = disk_directory_open(descriptors->root, &segment->file);
    if (fd < 0) {
        if (errno == ENOENT)
            lose(descriptors, segment);
        return NULL;
    }
    OpenFile *file = g_atomic_rc_box_new(OpenFile);
    *file = (OpenFile){.file = segment->file, .fd = fd};

    g_mutex_lock(&descriptors->lock);
    if (!lru_peek(descriptors->files, &file->file))
        lru_add(descriptors->files, &file->file, g_atomic_rc_box_acquire(file));
    g_mutex_unlock(&descriptors->lock);
    close_down_to(descriptors, descriptors->most_open);
    return file;
}

static OpenFile *open_segment(DiskDescriptors *descriptors, DiskSegment *segment)
{
    if (g_atomic_int_get(&segment->gone))
        return NULL;
    OpenFile *file = find(descriptors, &segment->file);
    return file ? file : open_anew(descriptors, segment);
}

/* Eviction goes by mtime, since atime is often not kept. */
void disk_descriptors_touch(DiskDescriptors *descriptors, DiskSegment *segment)
{
    gint period = (gint)(g_get_monotonic_time() / TOUCH_PERIOD_US);
    if (g_atomic_int_get(&segment->touched) == period)
        return;
    g_atomic_int_set(&segment->touched, period);
    g_autoptr(OpenFile) file = open_segment(descriptors, segment);
    if (file)
        futimens(file->fd, NULL);
}

static gboolean judge(DiskDescriptors *descriptors, DiskSegment *segment, DiskVerdict verdict)
{
    if (verdict == DISK_SOUND)
        return TRUE;
    if (verdict == DISK_DAMAGED)
        disk_directory_remove(descriptors->root, &segment->file);
    lose(descriptors, segment);
    disk_descriptors_close(descriptors); /* its successor will have the same name */
    return FALSE;
}

gboolean disk_descriptors_read_header(DiskDescriptors *descriptors, DiskSegment *segment,
                                      const DiskLocator *locator, DiskStored *stored)
{
    g_autoptr(OpenFile) file = open_segment(descriptors, segment);
    return file && judge(descriptors, segment,
                         disk_segment_read_header(segment, file->fd, locator, stored));
}

gboolean disk_descriptors_read_part(DiskDescriptors *descriptors, const DiskAddress *address,
                                    guint8 *bytes)
{
    g_autoptr(OpenFile) file = open_segment(descriptors, address->segment);
    return file &&
           judge(descriptors, address->segment, disk_segment_read_part(address, file->fd, bytes));
}

void disk_descriptors_advise(DiskDescriptors *descriptors, const DiskAddress *address)
{
    g_autoptr(OpenFile) file = open_segment(descriptors, address->segment);
    if (file && address->stored.length > 0)
        posix_fadvise(file->fd, (off_t)address->position, address->stored.length,
                      POSIX_FADV_WILLNEED);
}
