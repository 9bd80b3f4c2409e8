/* A pool of large buffers that are reused, with a limit of its own inside the memory budget.
 * All functions may be called from any thread. */
#pragma once

#include "base/cancel.h"
#include "engine/core/shares.h"
#include "engine/memory/cache.h"

typedef struct Pool Pool;

typedef struct {
    guint8 *bytes; /* page-aligned */
    gsize size;
    Pool *pool;
    gconstpointer owner;
    gint64 idle_since;
} Buffer;

Pool *pool_new(Cache *cache, Share share);
void pool_free(Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pool, pool_free)

gsize pool_limit(const Pool *pool);

/* What claims leave of that. Beyond it a pool keeps no idle buffer, unless that is its last. */
gsize pool_room(const Pool *pool);

/* The largest buffer that leaves space for another of its size. */
gsize pool_half(const Pool *pool);

/* The size of a new buffer for this many bytes. */
gsize pool_round(const Pool *pool, gsize bytes);

/* Waits while the pool is at its limit. An owner, if not NULL, gets its own buffer back. For more
 * than the whole limit, it fails with ENGINE_ERROR_TOO_LARGE. */
Buffer *pool_take(Pool *pool, gsize bytes, gconstpointer owner, Cancel *cancel, GError **error);

/* Gives a buffer back. */
void buffer_release(Buffer *buffer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Buffer, buffer_release)

/* Unmaps the buffers that have been idle for some seconds. */
void pool_tidy(Pool *pool);
