/* The published blocks: finding them by key, their pins, and the states of their parts. */
#include <string.h>

#include "engine/memory/cache_private.h"

static guint key_hash(gconstpointer pointer)
{
    const BlockKey *key = pointer;
    return (guint)key->file.low + key->record * 0x9e3779b1U + key->content * 0x85ebca6bU +
           key->first * 31U + key->end;
}

static gboolean key_equal(gconstpointer a, gconstpointer b)
{
    return memcmp(a, b, sizeof(BlockKey)) == 0;
}

GHashTable *published_new(void)
{
    return g_hash_table_new(key_hash, key_equal);
}

gboolean published_is_spare(const Block *block, guint part)
{
    return block->parts[part].state == PART_DROPPABLE && block->slab->retention == RETAIN_KEPT;
}

/* Adds the part's state to the counts, or with -1 takes it out. */
static void count_state(Cache *cache, const Block *block, guint part, int sign)
{
    PartState state = block->parts[part].state;
    if (state == PART_TO_SAVE)
        cache->unsaved += sign;
    if (state == PART_TO_SAVE || published_is_spare(block, part))
        slabs_count_held_parts(&cache->slabs, block->slab, sign);
}

void published_set_state(Cache *cache, Block *block, guint part, PartState state)
{
    count_state(cache, block, part, -1);
    block->parts[part].state = state;
    count_state(cache, block, part, 1);
}

void published_add(Cache *cache, Block *block)
{
    block->next_in_slab = block->slab->blocks;
    block->slab->blocks = block;
    block->slab->useful_blocks++;
    block->next_with_key = g_hash_table_lookup(cache->blocks, &block->key);
    g_hash_table_add(cache->blocks, block);
    for (guint i = 0; i < block->n_parts; i++) {
        if (block->parts[i].state && !cache->wake_saver)
            block->parts[i].state = PART_SAVED;
        count_state(cache, block, i, 1);
    }
}

void published_remove(Cache *cache, Block *block)
{
    Block *newer = g_hash_table_lookup(cache->blocks, &block->key);
    if (newer != block) {
        while (newer->next_with_key != block)
            newer = newer->next_with_key;
        newer->next_with_key = block->next_with_key;
    } else if (block->next_with_key) {
        g_hash_table_add(cache->blocks, block->next_with_key);
    } else {
        g_hash_table_remove(cache->blocks, block);
    }
    for (guint i = 0; i < block->n_parts; i++)
        count_state(cache, block, i, -1);
}

void published_pin(Cache *cache, Slab *slab)
{
    slab->pins++;
    cache->pins++;
}

void published_unpin(Cache *cache, Slab *slab)
{
    cache->pins--;
    if (--slab->pins == 0 && cache->waiters > 0)
        g_cond_broadcast(&cache->released);
}

Block *cache_find(Cache *cache, const BlockKey *key, guint part)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    Block *block = g_hash_table_lookup(cache->blocks, key);
    while (block && !(part < block->n_parts && block_part(block, part)))
        block = block->next_with_key;
    if (block) {
        slabs_touch(&cache->slabs, block->slab);
        published_pin(cache, block->slab);
    }
    return block;
}

/* A column is of no use without the offsets, so they are raised with it. */
static void raise_state(Cache *cache, Block *block, guint part, PartState state)
{
    if (block->parts[PART_OFFSETS].state < state)
        published_set_state(cache, block, PART_OFFSETS, state);
    if (block->parts[part].state < state)
        published_set_state(cache, block, part, state);
}

gboolean cache_subtract(Cache *cache, const BlockKey *key, guint8 *states, guint n_parts)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    for (Block *block = g_hash_table_lookup(cache->blocks, key); block;
         block = block->next_with_key) {
        gboolean is_used = FALSE;
        for (guint i = 0; i < n_parts && block->n_parts == n_parts; i++) {
            if (states[i] && block_part(block, i)) {
                raise_state(cache, block, i, states[i]);
                states[i] = PART_ABSENT;
                is_used = TRUE;
            }
        }
        if (is_used)
            slabs_touch(&cache->slabs, block->slab);
    }
    for (guint i = 1; i < n_parts; i++)
        states[PART_OFFSETS] = MAX(states[PART_OFFSETS], states[i]);
    return states[PART_OFFSETS] != PART_ABSENT;
}

static void spend(Block *block)
{
    block->slab->useful_blocks -= !block->is_spent;
    block->is_spent = TRUE;
}

void cache_note_read(Cache *cache, Block *block, guint part)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    if (published_is_spare(block, part))
        raise_state(cache, block, part, PART_TO_SAVE);
    else if (block->parts[part].state == PART_SAVED && cache->wake_saver &&
             block->slab->retention == RETAIN_TRANSIENT)
        spend(block); /* since the disk has it */
}

static void give_up(Cache *cache, Block *block)
{
    for (guint i = 0; i < block->n_parts; i++)
        if (published_is_spare(block, i))
            published_set_state(cache, block, i, PART_SAVED);
    spend(block);
}

void cache_give_up(Cache *cache, const Digest *file, guint32 first, guint32 end)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    for (Retention retention = RETAIN_KEPT; retention < N_RETENTIONS; retention++) {
        LruIter iter = lru_iter(cache->slabs.groups[retention].slabs);
        for (const Slab *slab; (slab = lru_next(&iter));)
            for (Block *block = slab->blocks; block; block = block->next_in_slab)
                if (first <= block->key.record && block->key.record < end &&
                    digest_equal(&block->key.file, file))
                    give_up(cache, block);
    }
}

void cache_pin(Cache *cache, Block *block)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    published_pin(cache, block->slab);
}

void cache_release(Cache *cache, Block *block)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    published_unpin(cache, block->slab);
}
