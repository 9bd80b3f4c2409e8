/* What all passes and readers go through slices with. It outlives them. */
#pragma once

#include "engine/fetch/restore.h"
#include "engine/scan/slices.h"

typedef struct {
    Scheduler *scheduler;
    Cache *cache;
    const Restorer *restorer;
    Counters *counters;
    Cancel *stopping;

    /* Learns that a pass has begun to read. It must not wait. Or NULL. */
    void (*pass_begun)(gpointer data, const SliceList *list, const Request *request);
    gpointer pass_begun_data;

    gint readers; /* atomic: how many share the memory for readahead */
} Scanner;
