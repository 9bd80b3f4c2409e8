/* Turning a stored row index back into blocks. */
#include "engine/fetch/restore.h"

#include "engine/file/shared_index.h"

typedef struct {
    Cache *cache;
    File *file;
    Digest id;       /* of the file, or of a filter on it */
    guint n_counted; /* records whose counts were found */
} Target;

static void add_entry(gpointer data, DiskKey found, DiskPart part)
{
    Target *target = data;
    if (found.record >= target->file->outline->records->len)
        return;
    guint32 events = file_record(target->file, found.record)->events;
    if (found.content == CONTENT_EVENTS
            ? !event_list_is_valid(part.bytes, part.length, events)
            : !block_index_is_valid(found.content, part.bytes, part.length, events))
        return;

    target->n_counted += found.content == CONTENT_COUNTS;
    BlockKey key = {target->id, found.record, found.content};
    Block *block = cache_find(target->cache, &key, 0);
    if (!block)
        block = cache_add_index(target->cache, &key, part.bytes, part.length, PART_SAVED, NULL);
    if (block)
        cache_release(target->cache, block);
}

/* The user's own counts come first. Shared ones count as saved, so a wrong one never outlives its
 * entry. */
void restore_index(const Restorer *restorer, File *file, const Filter *filter, guint32 member)
{
    Target target = {restorer->cache, file, file->id};
    if (restorer->disk)
        disk_read_index(restorer->disk, &target.id, add_entry, &target);
    if (restorer->shared_index && target.n_counted < file->outline->records->len)
        shared_index_read(restorer->shared_index, file, add_entry, &target);
    for (; filter && restorer->disk; filter = filter->parent) {
        target.id = filter_id(filter, file, member);
        disk_read_index(restorer->disk, &target.id, add_entry, &target);
    }
}
