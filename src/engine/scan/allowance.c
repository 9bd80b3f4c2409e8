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

double allowance_on_disk(const Scanner *scanner)
{
    Disk *disk = scanner->restorer->disk;
    return disk ? (double)disk_capacity(disk) / DISK_MARGIN : 0;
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
        allowance.disk = request->is_part ? 0 : allowance_on_disk(scanner) / bytes;
    }
    return allowance;
}
