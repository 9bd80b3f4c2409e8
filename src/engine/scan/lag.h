/* Claims memory for the slices that a reader has left behind and comes back to. */
#pragma once

#include "engine/scan/volume.h"

/* It starts as all zeros, and has no lock. */
typedef struct {
    gsize furthest; /* the slice that is ahead of the others in use */
    guint64 bytes;  /* the most from one of those up to it */
    Claim claim;
} Lag;

/* Says that this slice is needed now. */
void lag_note(Lag *lag, Cache *cache, const Volume *volume, gsize slice);

/* Withdraws the claim. */
void lag_end(Lag *lag, Cache *cache);
