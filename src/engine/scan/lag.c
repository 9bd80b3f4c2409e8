/* The claim is the largest lag that has been seen and fits. */
#include "engine/scan/lag.h"

/* A lag shows only once the reader comes back, so pyarrow's first batch is claimed on trust. */
#define FIRST_BATCH_EVENTS 65536

void lag_note(Lag *lag, Cache *cache, const Volume *volume, gsize slice)
{
    lag->furthest = MAX(lag->furthest, slice);
    gsize end = lag->furthest + 1;
    if (slice < lag->furthest)
        lag->bytes = MAX(lag->bytes, volume_bytes(volume, slice, end));

    if (volume->list->first_events[lag->furthest] < FIRST_BATCH_EVENTS &&
        cache_claim(cache, &lag->claim, volume_bytes(volume, 0, end)))
        return;
    /* A lag that cannot fit is taken for the start of another query. */
    if (!cache_claim(cache, &lag->claim, lag->bytes)) {
        lag->furthest = slice;
        lag->bytes = 0;
    }
}

void lag_end(Lag *lag, Cache *cache)
{
    cache_claim(cache, &lag->claim, 0);
}
