/* The memory that describes files: dictionaries, record lists and tables. It cannot be evicted like
 * a block, so it has a limit of its own. All functions may be called from any thread. */
#pragma once

#include "engine/memory/cache.h"

typedef struct {
    Cache *cache;
    gssize bytes; /* atomic */

    /* Frees what nobody uses, before this many bytes are added; or NULL. */
    void (*trim)(gpointer data, gsize bytes);
    gpointer trim_data;
} Metadata;

/* Negative to return it. */
void metadata_charge(Metadata *metadata, gssize bytes);

gboolean metadata_is_crowded(const Metadata *metadata);

/* Whether this much more would crowd out the work itself. */
gboolean metadata_lacks(const Metadata *metadata, gsize bytes);

/* Both free unused datasets, and fail if that leaves too little space for these bytes. The first is
 * for a file or a chain. The second is for a selection, which may not take the last of the space,
 * so that one user's selections never keep others from opening files. */
gboolean metadata_can_open(Metadata *metadata, gsize bytes, GError **error);
gboolean metadata_can_afford(Metadata *metadata, gsize bytes, GError **error);

/* The same for the numbers of a pick file, which also leave space for other selections. */
gboolean metadata_can_list(Metadata *metadata, gsize bytes, GError **error);
