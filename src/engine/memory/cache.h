/* The memory budget, and the blocks that fill what the rest of the daemon leaves of it.
 *
 * A block that is handed out is pinned. Whoever holds a pin must not wait for the source or for
 * memory. Only the saver and the restoring of a block hold one across I/O, on the cache's disk.
 *
 * A droppable part of a RETAIN_KEPT block is a spare column: nobody has asked for it yet. It goes
 * to the disk cache only when the memory runs short, or once it is read.
 *
 * With a saver, spare parts and those to be saved are held: whoever needs their memory waits until
 * they are on disk. All functions may be called from any thread. */
#pragma once

#include "engine/core/shares.h"
#include "engine/memory/slabs.h"

typedef struct Cache Cache;

typedef enum {
    EVICT_NOTHING,
    EVICT_UNPINNED, /* which may mean waiting for the saver */
    EVICT_OR_WAIT,  /* also for pins to go */
} Eviction;

typedef struct {
    gsize used;
    gsize peak;
    gsize in_blocks;
    gsize unsaved;      /* parts that are PART_TO_SAVE */
    gboolean must_save; /* held parts leave too little for new blocks */
} CacheUsage;

Cache *cache_new(gsize limit);
void cache_free(Cache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Cache, cache_free)

/* memory= */
gsize cache_limit(const Cache *cache);
CacheUsage cache_usage(Cache *cache);

/* Makes or renews a claim for this many bytes of values, or with 0 withdraws it from this round;
 * see claims.h. More than could ever fit counts as 0, and gives FALSE. */
gboolean cache_claim(Cache *cache, Claim *claim, guint64 bytes);
/* Lets claims lapse. Call it now and then, with the monotonic time. */
void cache_tidy(Cache *cache, gint64 now);
/* A share of what the claims leave. Buffers and readahead go by it. */
gsize cache_share(const Cache *cache, Share share);

/* Counts other memory against the limit, and evicts for it; negative to return it. Never waits. */
void cache_charge(Cache *cache, gssize bytes);
/* The same, but it waits for the saver and for pins sooner than lose a part or pass the limit. */
void cache_reserve(Cache *cache, gsize bytes);

/* A pinned block to fill, and then to publish or just release. NULL without an error means that
 * there was no space; that never happens with EVICT_OR_WAIT. Above SHARE_BLOCK is an error. */
Block *cache_allocate(Cache *cache, const BlockKey *key, const BlockShape *shape,
                      Retention retention, Eviction eviction, GError **error);
/* Lets others find the block, which stays pinned. */
void cache_publish(Cache *cache, Block *block);

/* Publishes a copy of these bytes as a block of the row index, and returns it pinned. */
Block *cache_add_index(Cache *cache, const BlockKey *key, const void *bytes, guint32 length,
                       PartState state, GError **error);

/* A pinned block that has this part, or NULL. This counts as a use. */
Block *cache_find(Cache *cache, const BlockKey *key, guint part);

/* states has a PartState for each part of a bank. Those in memory are raised to it, count as used,
 * and become PART_ABSENT in the array. Returns whether any is missing. If so, the offsets get the
 * state that a block of the missing parts should give them. */
gboolean cache_subtract(Cache *cache, const BlockKey *key, guint8 *states, guint n_parts);

/* A reader has used this part of a pinned block. If it was spare, it is now to be saved. */
void cache_note_read(Cache *cache, Block *block, guint part);

/* Nobody will read the columns of these records of a file again. Their pages are reused before any
 * new ones, as soon as what must be saved has been. */
void cache_give_up(Cache *cache, const Digest *file, guint32 first, guint32 end);

/* Whether this many bytes could be had without waiting for the saver. */
gboolean cache_has_space(Cache *cache, gsize bytes);

void cache_pin(Cache *cache, Block *block);
void cache_release(Cache *cache, Block *block);

/* The rest is for the saver. */

/* From now on parts are held. wake must not block; it is called when must_save turns true. A saver
 * that has shown no progress for some seconds is no longer waited for. NULL ends all this. */
void cache_set_saver(Cache *cache, void (*wake)(gpointer data), gpointer data);
/* Makes others wait for the saver however long it takes. */
void cache_never_lose(Cache *cache);

typedef struct {
    Block *block;   /* pinned */
    guint8 *states; /* of the parts to save, and PART_ABSENT for the others */
} Unsaved;

/* The least recently used blocks that have parts to be saved, or also spare ones, as an array of
 * Unsaved that pins about max_bytes. It leaves out what an earlier call has taken. */
GArray *cache_take_unsaved(Cache *cache, gboolean with_spare, gsize max_bytes);
void cache_note_progress(Cache *cache);
/* Those parts are on disk, or never will be. Releases the blocks and frees the array. */
void cache_finish_saving(Cache *cache, GArray *unsaved);
