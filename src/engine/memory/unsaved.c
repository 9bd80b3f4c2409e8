/* The cache's side of saving: handing parts to the saver, and taking them back. */
#include "engine/memory/cache_private.h"

void cache_set_saver(Cache *cache, void (*wake)(gpointer data), gpointer data)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    cache->wake_saver = wake;
    cache->saver = data;
    cache->saver_is_stuck = wake == NULL;
}

void cache_never_lose(Cache *cache)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    cache->never_lose = TRUE;
}

/* Returns whether the slab had any. */
static gboolean take_from_slab(Cache *cache, Slab *slab, gboolean with_spare, GArray *unsaved)
{
    guint before = unsaved->len;
    for (Block *block = slab->blocks; block; block = block->next_in_slab) {
        Unsaved taken = {block};
        for (guint i = 0; i < block->n_parts; i++) {
            if (block->parts[i].state != PART_TO_SAVE &&
                !(with_spare && published_is_spare(block, i)))
                continue;
            if (!taken.states)
                taken.states = g_new0(guint8, block->n_parts);
            taken.states[i] = block->parts[i].state;
        }
        if (taken.states) {
            published_pin(cache, slab);
            g_array_append_val(unsaved, taken);
        }
    }
    slab->is_being_saved = unsaved->len > before;
    return slab->is_being_saved;
}

GArray *cache_take_unsaved(Cache *cache, gboolean with_spare, gsize max_bytes)
{
    GArray *unsaved = g_array_new(FALSE, FALSE, sizeof(Unsaved));
    gsize bytes = 0;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    for (Retention retention = 0; retention < N_RETENTIONS; retention++) {
        LruIter iter = lru_iter(cache->slabs.groups[retention].slabs);
        for (Slab *slab; bytes < max_bytes && (slab = lru_next(&iter));)
            if (slab->held_parts && !slab->is_being_saved &&
                take_from_slab(cache, slab, with_spare, unsaved))
                bytes += slab->filled;
    }
    return unsaved;
}

void cache_note_progress(Cache *cache)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    cache->progress_at = g_get_monotonic_time();
    cache->saver_is_stuck = FALSE;
}

void cache_finish_saving(Cache *cache, GArray *unsaved)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    for (guint u = 0; u < unsaved->len; u++) {
        Unsaved *taken = &g_array_index(unsaved, Unsaved, u);
        Block *block = taken->block;
        for (guint i = 0; i < block->n_parts; i++)
            if (taken->states[i])
                published_set_state(cache, block, i, PART_SAVED);
        block->slab->is_being_saved = FALSE;
        published_unpin(cache, block->slab);
        g_free(taken->states);
    }
    g_array_unref(unsaved);
    cache->is_filling &= !cache_has_headroom(cache);
    g_cond_broadcast(&cache->released);
}
