/* Slabs, the large pieces of memory that blocks are laid into, and which of them goes next.
 *
 * A slab is evicted whole, so nothing fragments, and the count of bytes is the resident size. This
 * is the cache's own bookkeeping: its lock guards all of it. */
#pragma once

#include "base/lru.h"
#include "engine/memory/block.h"
#include "engine/memory/claims.h"

typedef enum {
    RETAIN_INDEX,     /* the row index: evicted last */
    RETAIN_KEPT,      /* columns that a pass keeps: evicted by use */
    RETAIN_TRANSIENT, /* columns on their way to a reader: beyond a share, they evict each other */
    N_RETENTIONS,
} Retention;

typedef struct Slab {
    Retention retention;
    guint8 *pages; /* NULL while its maker maps them, which is without the lock */
    gsize size;
    gsize filled;
    gsize populated; /* how far an earlier slab has had the kernel provide these pages */
    Block *blocks;   /* the published ones */
    guint pins;
    gsize held_parts;    /* that must be saved before it goes */
    guint useful_blocks; /* all but those that nobody will read from here again */
    gboolean is_being_saved;
    guint64 last_use;
} Slab;

typedef struct {
    struct {
        Lru *slabs;
        GSList *open; /* where new blocks go; several if threads have made them at the same time */
        gsize size;
    } groups[N_RETENTIONS];
    gsize memory;
    Claims claims;
    gsize size;      /* of all slabs */
    gsize held_size; /* of those that have held parts */
    guint64 clock;
} Slabs;

void slabs_init(Slabs *slabs, gsize memory);
/* Once all are removed. */
void slabs_clear(Slabs *slabs);

/* The claims, as far as they are granted. This needs no lock. */
gsize slabs_claimed(const Slabs *slabs);

Slab *slabs_add(Slabs *slabs, Retention retention, gsize size);
/* Frees the slab, but not its pages. */
void slabs_remove(Slabs *slabs, Slab *slab);

/* An open slab with this much space, or NULL. */
Slab *slabs_find_open(const Slabs *slabs, Retention retention, gsize bytes);

void slabs_touch(Slabs *slabs, Slab *slab);
void slabs_count_held_parts(Slabs *slabs, Slab *slab, int change);

/* A slab of columns that is of no more use, or NULL. Filling that again is faster than filling new
 * pages, however much memory is free. */
Slab *slabs_find_spent(const Slabs *slabs);

/* The slab to evict next, or NULL. It is not pinned, and has held parts only if those may go. */
Slab *slabs_choose_victim(const Slabs *slabs, gboolean may_lose);
