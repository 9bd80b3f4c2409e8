/* Reads and verifies segments: the magic, entries, a sorted table and a foot. */
#include "engine/disk/segment.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <xxhash.h>
#ifdef HAS_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

#include "base/search.h"

/* What a checksum covers, where that is not a part. */
#define OF_LIST G_MAXUINT32
#define OF_TABLE (G_MAXUINT32 - 1)

G_STATIC_ASSERT(sizeof(DiskLocator) == 24 && sizeof(DiskStored) == 16 && sizeof(DiskFoot) == 24);

/* The seed says what the bytes are, so that sound bytes at another position do not pass. */
guint64 disk_part_checksum(const DiskFile *file, const DiskLocator *locator, guint32 part,
                           const void *bytes, gsize length)
{
    const guint64 identity[] = {
        file->version.high,
        file->version.low,
        file->kind == DISK_COLUMNS,
        locator->key.content,
        locator->key.record,
        locator->n_parts,
        part,
    };
    return XXH3_64bits_withSeed(bytes, length, XXH3_64bits(identity, sizeof identity));
}

guint64 disk_list_checksum(const DiskFile *file, const DiskLocator *locator, const void *stored)
{
    return disk_part_checksum(file, locator, OF_LIST, stored,
                              locator->n_stored * sizeof(DiskStored));
}

guint64 disk_table_checksum(const DiskFile *file, const void *table, gsize n_entries)
{
    return disk_part_checksum(file, &(DiskLocator){0}, OF_TABLE, table,
                              n_entries * sizeof(DiskLocator));
}

gsize disk_header_length(gsize n_stored)
{
    return sizeof(guint64) + n_stored * sizeof(DiskStored);
}

int disk_locator_compare(gconstpointer a, gconstpointer b)
{
    const DiskLocator *x = a;
    const DiskLocator *y = b;
    if (x->key.content != y->key.content)
        return x->key.content < y->key.content ? -1 : 1;
    if (x->key.record != y->key.record)
        return x->key.record < y->key.record ? -1 : 1;
    return x->n_parts - y->n_parts;
}

DiskSegment *disk_segment_new(const DiskFile *file, guint64 size, const void *table,
                              gsize n_entries)
{
    gsize length = n_entries * sizeof(DiskLocator);
    DiskSegment *segment = g_atomic_rc_box_alloc(sizeof *segment + length);
    *segment = (DiskSegment){.file = *file,
                             .size = size,
                             .first_record = G_MAXUINT32,
                             .touched = -1,
                             .n_entries = n_entries};
    memcpy(segment->table, table, length);
    for (gsize i = 0; i < n_entries; i++) {
        segment->first_record = MIN(segment->first_record, segment->table[i].key.record);
        segment->last_record = MAX(segment->last_record, segment->table[i].key.record);
    }
    return segment;
}

DiskSegment *disk_segment_ref(DiskSegment *segment)
{
    return g_atomic_rc_box_acquire(segment);
}

void disk_segment_unref(gpointer segment)
{
    g_atomic_rc_box_release(segment);
}

static DiskVerdict read_at(int fd, guint64 position, void *bytes, gsize length)
{
    for (gsize done = 0; done < length;) {
        gssize got = pread(fd, (guint8 *)bytes + done, length - done, (off_t)(position + done));
        if (got == 0)
            return DISK_DAMAGED;
        if (got > 0)
            done += (gsize)got;
        else if (errno != EINTR)
            return DISK_UNREADABLE;
    }
    return DISK_SOUND;
}

static DiskVerdict read_magic(int fd)
{
    char magic[DISK_MAGIC_LENGTH];
    DiskVerdict verdict = read_at(fd, 0, magic, sizeof magic);
    if (verdict == DISK_SOUND && memcmp(magic, DISK_MAGIC, sizeof magic) != 0)
        return DISK_DAMAGED;
    return verdict;
}

/* The foot's two numbers vouch for each other, so a damaged one never sizes an allocation. */
static DiskVerdict read_foot(int fd, guint64 size, DiskFoot *foot)
{
    if (size < DISK_MAGIC_LENGTH + sizeof *foot)
        return DISK_DAMAGED;
    guint64 end = size - sizeof *foot;
    DiskVerdict verdict = read_at(fd, end, foot, sizeof *foot);
    if (verdict == DISK_SOUND &&
        (foot->n_entries > end / sizeof(DiskLocator) ||
         foot->table_position != end - foot->n_entries * sizeof(DiskLocator)))
        return DISK_DAMAGED;
    return verdict;
}

/* So no part is longer than the file, whatever its checksums say. */
static gboolean entries_end_before(const DiskLocator *table, gsize n_entries, guint64 end)
{
    for (gsize i = 0; i < n_entries; i++)
        if (table[i].position > end || table[i].length > end - table[i].position)
            return FALSE;
    return TRUE;
}

DiskVerdict disk_segment_load(int fd, const DiskFile *file, DiskSegment **segment)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return DISK_UNREADABLE;
    DiskFoot foot = {0};
    DiskVerdict verdict = read_magic(fd);
    if (verdict == DISK_SOUND)
        verdict = read_foot(fd, (guint64)info.st_size, &foot);
    if (verdict != DISK_SOUND)
        return verdict;

    g_autofree DiskLocator *table = g_new(DiskLocator, foot.n_entries + 1);
    verdict = read_at(fd, foot.table_position, table, foot.n_entries * sizeof *table);
    if (verdict != DISK_SOUND)
        return verdict;
    if (disk_table_checksum(file, table, foot.n_entries) != foot.checksum ||
        !entries_end_before(table, foot.n_entries, foot.table_position))
        return DISK_DAMAGED;
    *segment = disk_segment_new(file, (guint64)info.st_size, table, foot.n_entries);
    return DISK_SOUND;
}

static gboolean is_before(const void *locator, const void *like)
{
    return disk_locator_compare(locator, like) < 0;
}

const DiskLocator *disk_segment_seek(const DiskSegment *segment, const DiskLocator *like)
{
    gsize at =
        search_count_before(segment->table, segment->n_entries, sizeof *like, is_before, like);
    return at < segment->n_entries ? &segment->table[at] : NULL;
}

DiskVerdict disk_segment_read_header(const DiskSegment *segment, int fd, const DiskLocator *locator,
                                     DiskStored *stored)
{
    gsize length = disk_header_length(locator->n_stored);
    g_autofree guint64 *header = g_malloc0(length);
    DiskVerdict verdict = read_at(fd, locator->position, header, length);
    if (verdict != DISK_SOUND)
        return verdict;
    if (header[0] != disk_list_checksum(&segment->file, locator, header + 1))
        return DISK_DAMAGED;
    memcpy(stored, header + 1, locator->n_stored * sizeof *stored);

    guint64 total = length;
    for (guint i = 0; i < locator->n_stored; i++) {
        if (stored[i].part >= locator->n_parts)
            return DISK_DAMAGED;
        total += stored[i].length;
    }
    return total == locator->length ? DISK_SOUND : DISK_DAMAGED;
}

DiskVerdict disk_segment_read_part(const DiskAddress *address, int fd, guint8 *bytes)
{
    const DiskStored *stored = &address->stored;
    DiskVerdict verdict = read_at(fd, address->position, bytes, stored->length);
    if (verdict == DISK_SOUND &&
        stored->checksum != disk_part_checksum(&address->segment->file, address->locator,
                                               stored->part, bytes, stored->length))
        return DISK_DAMAGED;
    return verdict;
}
