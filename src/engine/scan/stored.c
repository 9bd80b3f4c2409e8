/* A checksum covers all of a record's values. Where a read takes them all, they are verified in the
 * reader's own buffer. Otherwise they are kept, since the next read most likely takes the rest. */
#include "engine/scan/stored.h"

#include <string.h>

#define MOST_AHEAD ((gsize)16 << 20)
#define MOST_SLICES_AHEAD 256

/* The verified values of one slice. It is shared and immutable. */
typedef struct {
    Cache *cache;
    gsize slice;
    gsize size;
    guint8 bytes[];
} Values;

struct StoredColumn {
    Scanner *scanner;
    const SliceList *list;
    Readahead *readahead;
    BankPart part;

    GMutex lock;    /* guards the rest */
    Values *latest; /* or NULL */
    gsize next;     /* the slice after the one that was read last */
    gsize advised;  /* the first slice that the kernel has not been told of */
    gsize streak;   /* how many slices were read in order */
};

static void values_clear(gpointer pointer)
{
    const Values *values = pointer;
    cache_charge(values->cache, -(gssize)values->size);
}

static void values_unref(Values *values)
{
    g_atomic_rc_box_release_full(values, values_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Values, values_unref)

StoredColumn *stored_column_new(Scanner *scanner, const SliceList *list, Readahead *readahead,
                                BankPart part)
{
    StoredColumn *column = g_new(StoredColumn, 1);
    *column = (StoredColumn){scanner, list, readahead, part};
    g_mutex_init(&column->lock);
    return column;
}

void stored_column_free(StoredColumn *column)
{
    g_clear_pointer(&column->latest, values_unref);
    g_mutex_clear(&column->lock);
    g_free(column);
}

/* The entry that has the column in this slice, or NULL. *part is its number in there. */
static DiskEntry *find(const StoredColumn *column, gsize slice, guint *part)
{
    Disk *disk = column->scanner->restorer->disk;
    g_autoptr(FileRequest) request = readahead_request(column->readahead, slice);
    if (!g_hash_table_contains(request->matches, column->part.bank))
        return NULL;
    BankPart own = file_request_translate(request, column->part);
    if (!disk_has_content(disk, &request->id, own.bank->id))
        return NULL;
    g_autofree guint8 *wanted = g_malloc0(parts_in_bank(own.bank));
    wanted[ *part = own.part] = TRUE;
    return disk_find(disk, &request->id,
                     (DiskKey){own.bank->id, column->list->slices[slice].record}, wanted,
                     parts_in_bank(own.bank));
}

/* Has the kernel fetch as many slices as were read in order before, up to a limit in bytes. */
static void prefetch(StoredColumn *column, gsize slice, gsize size)
{
    g_mutex_lock(&column->lock);
    gboolean is_in_order = column->next <= slice + 1 && slice <= column->advised;
    column->streak = is_in_order ? column->streak + 1 : 0;
    column->next = slice + 1;
    gsize count = MIN(MIN(column->streak, MOST_SLICES_AHEAD), MOST_AHEAD / size + 1);
    gsize first = is_in_order ? MAX(column->advised, column->next) : column->next;
    gsize end = MIN(column->next + count, column->list->n_slices);
    column->advised = MAX(first, end);
    g_mutex_unlock(&column->lock);

    for (gsize i = first; i < end; i++) {
        guint part = 0;
        g_autoptr(DiskEntry) entry = find(column, i, &part);
        if (entry)
            disk_entry_advise(entry, part);
    }
}

static Values *recall(StoredColumn *column, gsize slice)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&column->lock);
    Values *latest = column->latest;
    return latest && latest->slice == slice ? g_atomic_rc_box_acquire(latest) : NULL;
}

static Values *load(StoredColumn *column, gsize slice, DiskEntry *entry, guint part)
{
    Cache *cache = column->scanner->cache;
    gsize size = disk_entry_length(entry, part);
    if (size > share_of(cache_limit(cache), SHARE_SLAB))
        return NULL;
    cache_reserve(cache, size);
    g_autoptr(Values) values = g_atomic_rc_box_alloc(sizeof *values + size);
    *values = (Values){cache, slice, size};
    if (!disk_entry_read(entry, part, values->bytes))
        return NULL;

    g_mutex_lock(&column->lock);
    g_autoptr(Values) former = column->latest;
    column->latest = g_atomic_rc_box_acquire(values);
    g_mutex_unlock(&column->lock);
    return g_steal_pointer(&values);
}

gboolean stored_column_read(StoredColumn *column, gsize slice, gsize size, gsize start,
                            gsize length, guint8 *out)
{
    g_autoptr(Values) values = recall(column, slice);
    if (!values) {
        guint part = 0;
        g_autoptr(DiskEntry) entry = find(column, slice, &part);
        if (!entry || disk_entry_length(entry, part) != size)
            return FALSE;
        prefetch(column, slice, size);
        if (length == size ? !disk_entry_read(entry, part, out)
                           : !(values = load(column, slice, entry, part)))
            return FALSE;
        COUNTERS_ADD(column->scanner->counters, disk_hits, 1);
    }
    if (values)
        memcpy(out, values->bytes + start, length);
    return TRUE;
}
