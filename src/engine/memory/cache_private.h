/* What the files behind cache.h share. Callers of these functions hold the cache's lock. */
#pragma once

#include "engine/memory/cache.h"

struct Cache {
    gsize limit;
    gsize slab_size;

    GMutex lock; /* guards the rest, the slabs, and the cache's fields of each block */
    GCond released;
    GHashTable *blocks; /* the newest block of each key */
    Slabs slabs;
    GSList *to_unmap; /* the pages of evicted slabs; see unlock() in cache.c */
    gsize used;
    gsize peak;
    gsize in_blocks;
    gsize unsaved;
    guint pins;
    guint waiters;

    void (*wake_saver)(gpointer data); /* or NULL */
    gpointer saver;
    gint64 progress_at;
    gboolean is_filling; /* new held parts have taken the headroom */
    gboolean saver_is_stuck;
    gboolean never_lose;
};

/* An empty table for the field blocks. */
GHashTable *published_new(void);
void published_add(Cache *cache, Block *block);
void published_remove(Cache *cache, Block *block);
gboolean published_is_spare(const Block *block, guint part);
void published_set_state(Cache *cache, Block *block, guint part, PartState state);
void published_pin(Cache *cache, Slab *slab);
void published_unpin(Cache *cache, Slab *slab);

/* Whether the saver is far enough ahead of those who need memory. */
gboolean cache_has_headroom(const Cache *cache);
