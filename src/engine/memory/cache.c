/* The budget: getting space under one limit, by evicting slabs or by waiting for the saver. */
#include <string.h>

#include "engine/core/error.h"
#include "engine/core/pages.h"
#include "engine/core/shares.h"
#include "engine/memory/cache_private.h"

#define MAX_SLAB (4 * HUGE_PAGE)
#define TABLE_BYTES_PER_BLOCK 48 /* the hash table at its emptiest */
/* The saver need not be further ahead than this, however large the memory. */
#define MAX_HEADROOM ((gsize)96 << 20)
#define MAX_REPLIES ((gsize)16 << 20)
/* Left for small charges, which cannot wait while all slabs are pinned. */
#define MARGIN ((gsize)32 << 10)
/* What a claim gains for the offsets, and for the ends of slabs that stay empty. */
#define CLAIM_MARGIN_PART 4
/* Pins last microseconds, unless the disk cache hangs. Then the limit yields by one block. */
#define PIN_PATIENCE_US (2 * G_TIME_SPAN_SECOND)
#define SAVER_PATIENCE_US (10 * G_TIME_SPAN_SECOND)

Cache *cache_new(gsize limit)
{
    Cache *cache = g_new0(Cache, 1);
    cache->limit = limit;
    cache->slab_size = PAGES_UNIT;
    while (2 * cache->slab_size <= MIN(MAX_SLAB, share_of(limit, SHARE_SLAB)))
        cache->slab_size *= 2;
    g_mutex_init(&cache->lock);
    g_cond_init(&cache->released);
    cache->blocks = published_new();
    slabs_init(&cache->slabs, limit);
    return cache;
}

typedef struct {
    guint8 *bytes; /* or NULL */
    gsize size;
    gsize populated;
} Pages;

/* Forgets a slab, and returns its pages. */
static Pages evict(Cache *cache, Slab *slab)
{
    for (Block *block = slab->blocks; block; block = block->next_in_slab) {
        published_remove(cache, block);
        cache->used -= TABLE_BYTES_PER_BLOCK;
    }
    cache->used -= slab->size;
    cache->in_blocks -= slab->filled;
    Pages pages = {slab->pages, slab->size, MAX(slab->populated, slab->filled)};
    slabs_remove(&cache->slabs, slab);
    return pages;
}

static void discard(Cache *cache, Pages pages)
{
    if (pages.bytes)
        cache->to_unmap = g_slist_prepend(cache->to_unmap, g_memdup2(&pages, sizeof pages));
}

static void unmap(gpointer data)
{
    g_autofree Pages *pages = data;
    pages_unmap(pages->bytes, pages->size);
}

/* Unmapping takes long, so discarded pages wait for this. Every thread that takes memory comes
 * through here before it touches that memory. */
static void unlock(Cache *cache)
{
    GSList *to_unmap = g_steal_pointer(&cache->to_unmap);
    g_mutex_unlock(&cache->lock);
    g_slist_free_full(to_unmap, unmap);
}

void cache_free(Cache *cache)
{
    g_warn_if_fail(cache->pins == 0);
    for (Slab *slab; (slab = slabs_choose_victim(&cache->slabs, TRUE));)
        discard(cache, evict(cache, slab));
    g_slist_free_full(cache->to_unmap, unmap);
    slabs_clear(&cache->slabs);
    g_hash_table_unref(cache->blocks);
    g_cond_clear(&cache->released);
    g_mutex_clear(&cache->lock);
    g_free(cache);
}

gsize cache_limit(const Cache *cache)
{
    return cache->limit;
}

gsize cache_share(const Cache *cache, Share share)
{
    return share_of(cache->limit - slabs_claimed(&cache->slabs), share);
}

/* Whether this much could be had without waiting for the saver. */
static gboolean is_within_reach(const Cache *cache, gsize bytes)
{
    gsize held = cache->slabs.held_size;
    return held == 0 || cache->used - cache->slabs.size + held + bytes <= cache->limit;
}

gboolean cache_has_headroom(const Cache *cache)
{
    gsize headroom = MIN(share_of(cache->limit, SHARE_HEADROOM), MAX_HEADROOM);
    return is_within_reach(cache, headroom + slabs_claimed(&cache->slabs));
}

static void keep_headroom(Cache *cache)
{
    if (cache->wake_saver && !cache_has_headroom(cache)) {
        cache->is_filling = TRUE;
        cache->wake_saver(cache->saver);
    }
}

gboolean cache_claim(Cache *cache, Claim *claim, guint64 bytes)
{
    gboolean can_fit = bytes <= share_of(cache->limit, SHARE_CLAIMS);
    gsize wanted = can_fit ? bytes + bytes / CLAIM_MARGIN_PART : 0;
    if (wanted == 0 && claim->bytes == 0)
        return can_fit;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    claims_renew(&cache->slabs.claims, claim, wanted);
    keep_headroom(cache);
    return can_fit;
}

void cache_tidy(Cache *cache, gint64 now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    claims_tidy(&cache->slabs.claims, now);
}

gboolean cache_has_space(Cache *cache, gsize bytes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return is_within_reach(cache, bytes + MIN(share_of(cache->limit, SHARE_REPLIES), MAX_REPLIES));
}

/* Parts also become held by being read, but that alone is no reason to write. */
static gboolean must_save(const Cache *cache)
{
    return cache->is_filling || (cache->waiters > 0 && cache->slabs.held_size > 0);
}

CacheUsage cache_usage(Cache *cache)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&cache->lock);
    return (CacheUsage){.used = cache->used,
                        .peak = cache->peak,
                        .in_blocks = cache->in_blocks,
                        .unsaved = cache->unsaved,
                        .must_save = must_save(cache)};
}

static void add_used(Cache *cache, gssize bytes)
{
    cache->used += bytes;
    cache->peak = MAX(cache->peak, cache->used);
}

static void charge(Cache *cache, gssize bytes)
{
    while (bytes > 0 && cache->used + bytes > cache->limit) {
        Slab *victim = slabs_choose_victim(&cache->slabs, FALSE);
        if (!victim && !cache->never_lose)
            victim = slabs_choose_victim(&cache->slabs, TRUE);
        if (!victim)
            break;
        discard(cache, evict(cache, victim));
    }
    add_used(cache, bytes);
}

void cache_charge(Cache *cache, gssize bytes)
{
    g_mutex_lock(&cache->lock);
    charge(cache, bytes);
    unlock(cache);
}

static void await_release(Cache *cache, gint64 deadline)
{
    cache->waiters++;
    if (cache->wake_saver && must_save(cache))
        cache->wake_saver(cache->saver);
    g_cond_wait_until(&cache->released, &cache->lock, deadline);
    cache->waiters--;
}

/* Waits once, if the saver has anything to do and is not stuck. since is when the caller came. */
static gboolean await_saver(Cache *cache, gint64 since)
{
    if (cache->slabs.held_size == 0 || cache->saver_is_stuck)
        return FALSE;
    gint64 now = g_get_monotonic_time();
    if (!cache->never_lose && now > MAX(since, cache->progress_at) + SAVER_PATIENCE_US) {
        cache->saver_is_stuck = TRUE;
        return FALSE;
    }
    await_release(cache, now + PIN_PATIENCE_US);
    return TRUE;
}

/* Waits until the bytes can be had, and as much again as those who cannot wait may charge. */
static void let_saver_catch_up(Cache *cache, gsize bytes, gint64 since)
{
    while (
        !is_within_reach(cache, bytes + MIN(share_of(cache->limit, SHARE_REPLIES), MAX_REPLIES)) &&
        await_saver(cache, since))
        ;
}

/* Evicts until size fits. Unless reused is NULL, it gets the last victim's pages, which spares the
 * kernel clearing new ones. */
static gboolean make_space(Cache *cache, gsize size, Eviction eviction, Pages *reused)
{
    Slab *spent = reused ? slabs_find_spent(&cache->slabs) : NULL;
    Pages pages = spent ? evict(cache, spent) : (Pages){0};
    while (cache->used + size + MARGIN > cache->limit) {
        discard(cache, pages);
        Slab *victim = eviction == EVICT_NOTHING
                           ? NULL
                           : slabs_choose_victim(&cache->slabs, cache->saver_is_stuck);
        if (!victim)
            return FALSE;
        pages = evict(cache, victim);
    }
    if (reused)
        *reused = pages;
    else
        discard(cache, pages);
    return TRUE;
}

/* Waits once for a slab to become evictable. FALSE if none will. */
static gboolean await_victim(Cache *cache, Eviction eviction, gint64 since)
{
    if (eviction != EVICT_NOTHING && await_saver(cache, since))
        return TRUE;
    if (eviction != EVICT_OR_WAIT || cache->pins == 0 ||
        g_get_monotonic_time() >= since + PIN_PATIENCE_US)
        return FALSE;
    await_release(cache, since + PIN_PATIENCE_US);
    return TRUE;
}

void cache_reserve(Cache *cache, gsize bytes)
{
    gint64 since = g_get_monotonic_time();
    g_mutex_lock(&cache->lock);
    let_saver_catch_up(cache, bytes, since);
    while (!make_space(cache, bytes, EVICT_OR_WAIT, NULL) &&
           await_victim(cache, EVICT_OR_WAIT, since))
        ;
    add_used(cache, (gssize)bytes);
    unlock(cache);
}

/* A new slab, with the reused pages if there are any. It releases the lock meanwhile. */
static Slab *add_slab(Cache *cache, Retention retention, gsize size, Pages reused, GError **error)
{
    Slab *slab = slabs_add(&cache->slabs, retention, size);
    slab->populated = MIN(reused.populated, size);
    add_used(cache, (gssize)size);
    published_pin(cache, slab);
    unlock(cache);
    guint8 *pages = reused.bytes ? pages_resize(reused.bytes, reused.size, size, error)
                                 : pages_map(size, error);
    if (pages)
        pages_poison(pages, size);
    g_mutex_lock(&cache->lock);
    published_unpin(cache, slab);
    slab->pages = pages;
    if (!pages)
        evict(cache, slab);
    return pages ? slab : NULL;
}

/* A slow saver must not make a reader evict the columns that it is about to come back for. */
static gsize wanted_by_readers(const Cache *cache, Retention retention)
{
    const Slabs *slabs = &cache->slabs;
    return retention == RETAIN_TRANSIENT ? MIN(slabs->groups[retention].size, slabs_claimed(slabs))
                                         : 0;
}

/* Large blocks leave the end of a shared slab empty, which a claim cannot afford. */
static gboolean gets_own_slab(const Cache *cache, gsize bytes)
{
    return bytes > MIN(cache->slab_size, MAX(cache_share(cache, SHARE_SLAB), 8 * PAGES_UNIT)) / 2;
}

static Slab *slab_with_space(Cache *cache, gsize bytes, Retention retention, Eviction eviction,
                             GError **error)
{
    gboolean alone = gets_own_slab(cache, bytes);
    gsize size = alone ? round_up(bytes, PAGES_UNIT) : cache->slab_size;
    gint64 since = g_get_monotonic_time();
    if (eviction != EVICT_NOTHING && !slabs_find_open(&cache->slabs, retention, bytes))
        let_saver_catch_up(cache, size + wanted_by_readers(cache, retention), since);

    Pages reused = {0};
    gboolean fits = FALSE;
    do {
        Slab *open = slabs_find_open(&cache->slabs, retention, bytes);
        if (open)
            return open;
        fits = make_space(cache, size, eviction, &reused);
    } while (!fits && await_victim(cache, eviction, since));
    if (!fits && eviction != EVICT_OR_WAIT)
        return NULL;
    if (alone)
        return add_slab(cache, retention, size, reused, error);

    GSList **open = &cache->slabs.groups[retention].open;
    g_clear_pointer(open, g_slist_free);
    Slab *slab = add_slab(cache, retention, size, reused, error);
    if (slab)
        *open = g_slist_append(*open, slab);
    return slab;
}

Block *cache_allocate(Cache *cache, const BlockKey *key, const BlockShape *shape,
                      Retention retention, Eviction eviction, GError **error)
{
    gsize bytes = block_size(shape);
    /* A column stream is inflated straight into its block, so no pool has judged its size. */
    if (bytes > share_of(cache->limit, SHARE_BLOCK)) {
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_TOO_LARGE,
                    "its columns need %zu bytes, more than memory= allows", bytes);
        return NULL;
    }

    g_mutex_lock(&cache->lock);
    Slab *slab = slab_with_space(cache, bytes, retention, eviction, error);
    Block *block = NULL;
    gboolean is_new = slab && slab->filled + bytes > slab->populated;
    if (slab) {
        block = (Block *)(slab->pages + slab->filled);
        slab->filled += bytes;
        cache->in_blocks += bytes;
        published_pin(cache, slab);
        slabs_touch(&cache->slabs, slab);
    }
    unlock(cache);

    /* The kernel has to clear new pages, so the first touch comes after the lock. */
    if (block) {
        if (is_new)
            pages_populate((guint8 *)block, bytes);
        block_init(block, key, shape);
        block->slab = slab;
    }
    return block;
}

void cache_publish(Cache *cache, Block *block)
{
    g_mutex_lock(&cache->lock);
    charge(cache, TABLE_BYTES_PER_BLOCK);
    published_add(cache, block);
    if (block->slab->held_parts > 0)
        keep_headroom(cache);
    unlock(cache);
}

Block *cache_add_index(Cache *cache, const BlockKey *key, const void *bytes, guint32 length,
                       PartState state, GError **error)
{
    BlockShape shape = {1, &(guint8){state}, &length};
    Block *block = cache_allocate(cache, key, &shape, RETAIN_INDEX, EVICT_OR_WAIT, error);
    if (!block)
        return NULL;
    if (length > 0)
        memcpy(block_part(block, 0), bytes, length);
    cache_publish(cache, block);
    return block;
}
