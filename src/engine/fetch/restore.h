/* Blocks from the disk cache. Whatever goes wrong is a miss. */
#pragma once

#include "engine/disk/disk.h"
#include "engine/fetch/scheduler.h"

typedef struct {
    Disk *disk; /* or NULL */
    Cache *cache;
    Counters *counters;
    const char *shared_index; /* or NULL */
} Restorer;

/* Brings the file's row index into memory, and that of each filter in a chain, which may be NULL.
 */
void restore_index(const Restorer *restorer, File *file, const Filter *filter, guint32 member);

/* Brings what the task needs into memory, as far as there is space. FALSE means that it takes the
 * record. Otherwise an awaited task's block is in *answer, pinned. */
gboolean restore_task(const Restorer *restorer, const Task *task, Block **answer);
