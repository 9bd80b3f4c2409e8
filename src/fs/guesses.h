/* Which reads into the page cache are declined, on an open that bypasses that cache.
 *
 * pyarrow tells the kernel all ranges of a query before it reads the first. The kernel fetches them
 * into its cache, which the direct reads then ignore. That would cost a reading of the data.
 *
 * Such a guess looks just like the readahead for a map. But the kernel forgets a readahead that has
 * failed, and then asks for each page that it needs. So once it asks again, nothing is declined.
 * Single pages are declined only after many larger reads, since their failure can be final. */
#pragma once

#include "engine/engine.h"

/* Of one open, whose lock guards it. Starts as {0}. */
typedef struct {
    GArray *declined; /* the ranges, in order; NULL before the first direct read */
    gboolean are_needed;
} Guesses;

/* Call this for each read, direct or not. Returns whether it is to fail. */
gboolean guesses_decline(Guesses *guesses, Engine *engine, gboolean is_direct, guint64 position,
                         gsize size);

void guesses_clear(Guesses *guesses, Engine *engine);
