/* Buffers, handed out most recently used first, since those are still in the CPU's cache. */
#include "engine/memory/pool.h"

#include "engine/core/error.h"
#include "engine/core/pages.h"

#define IDLE_US (3 * G_TIME_SPAN_SECOND)

struct Pool {
    Cache *cache;
    Share share;
    gsize limit;

    GMutex lock; /* guards the rest */
    GCond returned;
    GQueue idle; /* most recently used first */
    gsize size;  /* of all buffers, idle or not */
};

Pool *pool_new(Cache *cache, Share share)
{
    Pool *pool = g_new0(Pool, 1);
    pool->cache = cache;
    pool->share = share;
    pool->limit = share_of(cache_limit(cache), share) / PAGES_UNIT * PAGES_UNIT;
    g_mutex_init(&pool->lock);
    g_cond_init(&pool->returned);
    return pool;
}

/* With the lock, which it releases meanwhile. */
static void drop_oldest(Pool *pool)
{
    g_autofree Buffer *buffer = g_queue_pop_tail(&pool->idle);
    g_mutex_unlock(&pool->lock);
    pages_unmap(buffer->bytes, buffer->size);
    cache_charge(pool->cache, -(gssize)buffer->size);
    g_mutex_lock(&pool->lock);
    pool->size -= buffer->size;
    g_cond_broadcast(&pool->returned);
}

void pool_free(Pool *pool)
{
    g_mutex_lock(&pool->lock);
    while (pool->idle.length > 0)
        drop_oldest(pool);
    g_mutex_unlock(&pool->lock);
    g_cond_clear(&pool->returned);
    g_mutex_clear(&pool->lock);
    g_free(pool);
}

gsize pool_limit(const Pool *pool)
{
    return pool->limit;
}

gsize pool_room(const Pool *pool)
{
    return cache_share(pool->cache, pool->share) / PAGES_UNIT * PAGES_UNIT;
}

gsize pool_round(const Pool *pool, gsize bytes)
{
    gsize size = PAGES_UNIT;
    while (size < bytes && size < HUGE_PAGE)
        size *= 2;
    return MIN(round_up(MAX(bytes, 1), size), pool->limit);
}

gsize pool_half(const Pool *pool)
{
    gsize size = pool->limit / 2 / HUGE_PAGE * HUGE_PAGE;
    if (size == 0)
        for (size = PAGES_UNIT; 4 * size <= pool->limit;)
            size *= 2;
    return size;
}

static Buffer *reuse(Pool *pool, gsize size, gconstpointer owner)
{
    GList *best = NULL;
    for (GList *link = pool->idle.head; link; link = link->next) {
        const Buffer *buffer = link->data;
        if (buffer->size < size || buffer->size > 2 * size)
            continue;
        if (!best || buffer->owner == owner)
            best = link;
        if (buffer->owner == owner)
            break;
    }
    if (!best)
        return NULL;
    Buffer *buffer = best->data;
    g_queue_delete_link(&pool->idle, best);
    buffer->owner = owner;
    return buffer;
}

/* With the lock, which it releases meanwhile. */
static Buffer *add_buffer(Pool *pool, gsize size, gconstpointer owner, GError **error)
{
    pool->size += size;
    g_mutex_unlock(&pool->lock);
    guint8 *bytes = pages_map_huge(size, error);
    if (bytes)
        cache_reserve(pool->cache, size);
    g_mutex_lock(&pool->lock);
    if (!bytes) {
        pool->size -= size;
        return NULL;
    }
    Buffer *buffer = g_new(Buffer, 1);
    *buffer = (Buffer){.bytes = bytes, .size = size, .pool = pool, .owner = owner};
    return buffer;
}

Buffer *pool_take(Pool *pool, gsize bytes, gconstpointer owner, Cancel *cancel, GError **error)
{
    if (bytes > pool->limit) {
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_TOO_LARGE, "it needs a buffer of %zu bytes",
                    bytes);
        return NULL;
    }

    gsize size = pool_round(pool, bytes);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    while (check_not_cancelled(cancel, NULL, error)) {
        Buffer *buffer = reuse(pool, size, owner);
        if (buffer)
            return buffer;
        if (pool->size + size <= pool->limit)
            return add_buffer(pool, size, owner, error);
        if (pool->idle.length > 0)
            drop_oldest(pool);
        else
            g_cond_wait_until(&pool->returned, &pool->lock,
                              g_get_monotonic_time() + CANCEL_POLL_US);
    }
    return NULL;
}

void buffer_release(Buffer *buffer)
{
    Pool *pool = buffer->pool;
    buffer->idle_since = g_get_monotonic_time();
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    gsize least = buffer->size;
    g_queue_push_head(&pool->idle, buffer);
    g_cond_broadcast(&pool->returned);
    while (pool->idle.length > 0 && pool->size > MAX(pool_room(pool), least))
        drop_oldest(pool);
}

void pool_tidy(Pool *pool)
{
    gint64 cutoff = g_get_monotonic_time() - IDLE_US;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pool->lock);
    for (const Buffer *oldest;
         (oldest = g_queue_peek_tail(&pool->idle)) && oldest->idle_since < cutoff;)
        drop_oldest(pool);
}
