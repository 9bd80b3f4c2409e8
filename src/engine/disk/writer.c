/* The writing side of the disk cache: new segments, and those that small ones are merged into.
 *
 * Nothing is locked or synced. A segment gets its name once it is whole. That name is a digest of
 * its content, so daemons that write the same one leave one copy, and what a crash tears fails its
 * checksums. */
#include <errno.h>

#include "engine/disk/area.h"
#include "engine/disk/draft.h"

/* So many small segments of one version are merged, which keeps lookups quick. */
#define MERGE_COUNT 8
#define SMALL_SEGMENT ((guint64)1 << 20)

#define RETRY_AFTER_US G_TIME_SPAN_MINUTE

struct DiskWriter {
    DiskArea *area; /* NULL if this kind is not stored */
    DiskKind kind;
    DiskListing *held; /* the segments whose parts need not be written again, or NULL */
    guint64 reserved;  /* 0 until the file is begun */
    DiskFile file;     /* while it is written */
    int fd;
    DiskDraft *draft;  /* NULL unless fd is open */
    int failure;       /* the first errno, or 0 */
    DiskGrant refusal; /* why an entry was last skipped, if any was */
};

static DiskWriter *writer_new(DiskArea *area, const Digest *version, DiskKind kind)
{
    DiskWriter *writer = g_new(DiskWriter, 1);
    *writer = (DiskWriter){.area = area, .kind = kind, .file.version = *version};
    return writer;
}

static void writer_free(DiskWriter *writer)
{
    g_clear_pointer(&writer->held, disk_listing_unref);
    g_free(writer);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DiskWriter, writer_free)

DiskWriter *disk_writer_new(Disk *disk, const Digest *version, DiskKind kind)
{
    DiskArea *area = disk_area(disk, kind);
    DiskWriter *writer = writer_new(area, version, kind);
    if (area)
        writer->held = disk_listings_get(area->listings, version, kind);
    return writer;
}

static gboolean begin_file(DiskWriter *writer)
{
    writer->file.name = disk_space_temporary_name(writer->area->space);
    writer->fd = disk_directory_create(writer->area->root, &writer->file);
    if (writer->fd >= 0)
        writer->draft = disk_draft_new(writer->fd, &writer->file.version, writer->kind);
    return writer->fd >= 0;
}

static void append(DiskWriter *writer, DiskKey key, const DiskPart *parts, guint n_parts)
{
    guint64 cost = disk_draft_cost(parts, n_parts);
    if (cost == 0)
        return;
    if (!writer->draft)
        cost += DISK_FILE_OVERHEAD;
    DiskGrant grant = disk_space_reserve(writer->area->space, writer->kind, cost);
    if (grant != DISK_GRANTED) {
        writer->refusal = grant;
        return;
    }
    writer->reserved += cost;
    if ((!writer->draft && !begin_file(writer)) ||
        !disk_draft_add(writer->draft, key, parts, n_parts))
        writer->failure = errno;
}

void disk_writer_add(DiskWriter *writer, DiskKey key, const DiskPart *parts, guint n_parts)
{
    if (!writer->area || writer->failure)
        return;
    g_autofree guint8 *given = g_new(guint8, n_parts);
    for (guint i = 0; i < n_parts; i++)
        given[i] = parts[i].bytes != NULL;
    g_autoptr(DiskEntry) held = disk_entry_gather(writer->area, writer->held, key, given, n_parts);
    g_autofree DiskPart *lacking = g_new0(DiskPart, n_parts);
    for (guint i = 0; i < n_parts; i++) {
        if (!disk_entry_segment(held, i))
            lacking[i] = parts[i];
        else if (given[i])
            disk_entry_note_use(held, i);
    }
    append(writer, key, lacking, n_parts);
}

/* The segment that the file has become, or NULL. A file whose directory has been deleted meanwhile
 * counts as evicted. */
static DiskSegment *end_file(DiskWriter *writer)
{
    g_autoptr(DiskDraft) draft = g_steal_pointer(&writer->draft);
    g_autoptr(DiskSegment) segment = writer->failure ? NULL : disk_draft_end(draft);
    if (!segment && !writer->failure)
        writer->failure = errno;
    if (disk_directory_publish(writer->area->root, writer->fd, &writer->file,
                               segment ? &segment->file : NULL))
        return g_steal_pointer(&segment);
    if (segment && errno != ENOENT && errno != ESTALE)
        writer->failure = errno;
    return NULL;
}

/* The new segment, or NULL. */
static DiskSegment *publish(DiskWriter *writer)
{
    DiskArea *area = writer->area;
    DiskSegment *segment = writer->draft ? end_file(writer) : NULL;
    disk_space_release(area->space, writer->kind, writer->reserved, segment != NULL);
    if (segment)
        disk_listings_add(area->listings, segment);
    return segment;
}

static void copy_entry(DiskWriter *writer, const DiskListing *from, const DiskLocator *locator)
{
    guint n_parts = locator->n_parts;
    g_autoptr(DiskEntry) entry = disk_entry_gather(writer->area, from, locator->key, NULL, n_parts);
    g_autoptr(GPtrArray) buffers = g_ptr_array_new_with_free_func(g_free);
    g_autofree DiskPart *parts = g_new0(DiskPart, n_parts);
    for (guint i = 0; i < n_parts; i++) {
        guint8 *bytes = disk_entry_dup(entry, i);
        g_ptr_array_add(buffers, bytes);
        parts[i] = (DiskPart){bytes, disk_entry_length(entry, i)};
    }
    append(writer, locator->key, parts, n_parts);
    if (writer->refusal)
        writer->failure = ENOSPC;
}

/* The first MERGE_COUNT small segments of a version, or NULL. */
static DiskListing *small_segments(DiskArea *area, const Digest *version, DiskKind kind)
{
    g_autoptr(DiskListing) all = disk_listings_get(area->listings, version, kind);
    g_autoptr(GPtrArray) small = g_ptr_array_new();
    for (guint i = 0; i < all->count && small->len < MERGE_COUNT; i++) {
        DiskSegment *segment = all->spans[i].segment;
        if (segment->size < SMALL_SEGMENT)
            g_ptr_array_add(small, segment);
    }
    return small->len == MERGE_COUNT ? disk_listing_new(small) : NULL;
}

static void merge_small_segments(DiskArea *area, const Digest *version, DiskKind kind)
{
    g_autoptr(DiskListing) small = small_segments(area, version, kind);
    if (!small)
        return;
    g_autoptr(DiskWriter) writer = writer_new(area, version, kind);
    g_autoptr(GArray) entries = disk_listing_entries(small);
    for (guint i = 0; i < entries->len && !writer->failure; i++)
        copy_entry(writer, small, &g_array_index(entries, DiskLocator, i));
    g_autoptr(DiskSegment) merged = publish(writer);
    for (guint i = 0; merged && i < small->count; i++) {
        const DiskFile *file = &small->spans[i].segment->file;
        if (!digest_equal(&file->name, &merged->file.name))
            disk_directory_remove(area->root, file);
    }
    disk_listings_expire(area->listings, version, kind);
}

static gboolean fail(const DiskArea *area, int failure, const char *detail, GError **error)
{
    gboolean refused = failure == EPERM || failure == ELOOP || failure == ENOTDIR;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(failure),
                "cannot write to the cache in %s: %s%s; name another place with cache_dir=, or use "
                "nocache",
                area->root,
                refused ? "it must be a directory, not a link, that this user owns and no other "
                          "can write to"
                        : g_strerror(failure),
                detail);
    return FALSE;
}

static gboolean report(const DiskWriter *writer, GError **error)
{
    DiskArea *area = writer->area;
    if (writer->refusal)
        g_atomic_int_set(&area->skipped, TRUE);
    if (writer->failure) {
        __atomic_store_n(&area->failed_until, g_get_monotonic_time() + RETRY_AFTER_US,
                         __ATOMIC_RELAXED);
        return fail(area, writer->failure, "", error);
    }
    return writer->refusal != DISK_FULL ||
           fail(area, ENOSPC, ", but for the twentieth that hipofs leaves free", error);
}

gboolean disk_writer_finish(DiskWriter *writer, guint64 *written, GError **error)
{
    g_autoptr(DiskWriter) owned = writer;
    DiskArea *area = owned->area;
    if (!area)
        return TRUE;
    g_autoptr(DiskSegment) segment = publish(writer);
    if (segment)
        *written += segment->size;
    if (segment && g_atomic_int_compare_and_exchange(&area->is_merging, FALSE, TRUE)) {
        merge_small_segments(area, &writer->file.version, writer->kind);
        g_atomic_int_set(&area->is_merging, FALSE);
    }
    disk_space_trim(area->space, writer->kind);
    disk_descriptors_close(area->descriptors);
    return report(writer, error);
}
