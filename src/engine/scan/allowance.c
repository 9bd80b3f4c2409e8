/* Spreading the memory and the disk cache over the bytes of a dataset's records. */
#include "engine/scan/allowance.h"

#include "engine/core/shares.h"

/* Of the disk cache, this much is left for row indexes and the entries' own bytes. */
#define DISK_MARGIN 1.125
#define UNLIMITED 1e9

static gsize average_length(const SliceList *list)
{
    return list->source_bytes / MAX(list->n_slices, 1);
}

static double disk_share(const Scanner *scanner)
{
    Disk *disk = scanner->restorer->disk;
    return disk ? (double)disk_capacity(disk) / DISK_MARGIN : 0;
}

static double capacity(const Scanner *scanner)
{
    return (double)share_of(cache_limit(scanner->cache), SHARE_KEPT) + disk_share(scanner);
}

Allowance allowance_for(const Scanner *scanner, const SliceList *list, const Request *request)
{
    gsize memory = cache_limit(scanner->cache);
    double bytes = (double)MAX(list->source_bytes, 1);
    /* Records of scalers are short, and inflate to much more than the others. */
    Allowance allowance = {.least_length = average_length(list),
                           .most = share_of(memory, SHARE_RECORD)};
    if (request->is_unlimited) {
        allowance.memory = allowance.disk = UNLIMITED;
    } else if (request->breadth != BREADTH_NONE) {
        allowance.memory = (double)share_of(memory, SHARE_KEPT) / bytes;
        allowance.disk = disk_share(scanner) / bytes;
    }
    return allowance;
}

/* What all columns of a record take in blocks; 0 if its counts are not in memory. */
static guint64 size_of_columns(Cache *cache, const File *file, guint32 record)
{
    BlockKey key = record_key(file, record, CONTENT_COUNTS);
    Block *block = cache_find(cache, &key, 0);
    if (!block)
        return 0;
    guint32 events = file_record(file, record)->events;
    guint64 size = 2 * block_base_size(hipo_events_schema(), events);
    guint count = 0;
    const HipoBankCount *counts = block_counts(block, &count)->banks;
    for (guint i = 0; i < count; i++) {
        const HipoSchema *bank = hipo_dictionary_find(file->dictionary->banks, counts[i].id);
        if (bank)
            size += block_base_size(bank, events) + (guint64)counts[i].rows * bank->row_width +
                    bank->n_columns * block_part_size(1);
    }
    cache_release(cache, block);
    return size;
}

/* What it takes before cache_size= can help. */
static const char *disk_advice(Disk *disk)
{
    if (!disk)
        return "a disk cache with ";
    return disk_capacity(disk) < disk_limit(disk) / 2
               ? "a cache_dir= on a local disk with free space and "
               : "";
}

static guint64 mebibytes(double bytes)
{
    return (guint64)(bytes / (1 << 20)) + 1;
}

void allowance_advise(Scanner *scanner, const SliceList *list)
{
    if (!g_atomic_int_compare_and_exchange(&((SliceList *)list)->was_advised, FALSE, TRUE))
        return;
    double rate = 0;
    guint64 largest = 0;
    for (gsize i = 0; i < list->n_slices; i++) {
        guint64 size =
            size_of_columns(scanner->cache, slices_file(list, i), list->slices[i].record);
        rate = MAX(rate, (double)size /
                             (double)MAX(slices_record(list, i)->length, average_length(list)));
        largest = MAX(largest, size);
    }

    /* If this dataset alone would fit, the others that were read have displaced it. */
    double bytes = rate * (double)list->source_bytes;
    if (bytes <= capacity(scanner))
        bytes = rate * (double)counters_copy(scanner->counters).record_bytes_touched;
    if (bytes <= capacity(scanner) ||
        bytes <= 2 * (double)__atomic_load_n(&scanner->advised, __ATOMIC_RELAXED))
        return;
    __atomic_store_n(&scanner->advised, (guint64)bytes, __ATOMIC_RELAXED);
    guint64 memory =
        MAX(share_memory_for((guint64)bytes, SHARE_KEPT), share_memory_for(largest, SHARE_RECORD));
    g_message("%s: its records are being read for the third time, since nothing holds their "
              "columns; %scache_size=%" G_GUINT64_FORMAT "M or memory=%" G_GUINT64_FORMAT
              "M would hold them all, or name the columns that you read in keep=",
              list->location, disk_advice(scanner->restorer->disk), mebibytes(bytes * DISK_MARGIN),
              mebibytes((double)memory));
}
