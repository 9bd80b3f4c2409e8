/* A filtered record's blocks from those that are kept of the record, or of a wider filter. */
#pragma once

#include "engine/fetch/restore.h"

/* restore_task() for any task. */
gboolean derive_task(const Restorer *restorer, const Task *task, Block **answer);

Filtering derive_filtering(Cache *cache, const Task *task);

/* The event list of a task that has a filter, if it takes no condition to be evaluated; or NULL. */
GArray *derive_known_events(Cache *cache, const Task *task);
