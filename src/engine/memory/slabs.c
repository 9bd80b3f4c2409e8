/* An order of use for each retention, and the choice between them. */
#include "engine/memory/slabs.h"

#include "engine/core/shares.h"

/* Readers may be in the middle of the blocks in the latest slabs. */
#define LATEST_SLABS 2

void slabs_init(Slabs *slabs, gsize memory)
{
    *slabs = (Slabs){.memory = memory};
    for (Retention retention = 0; retention < N_RETENTIONS; retention++)
        slabs->groups[retention].slabs = lru_new(NULL, NULL, g_free);
}

void slabs_clear(Slabs *slabs)
{
    for (Retention retention = 0; retention < N_RETENTIONS; retention++)
        lru_free(slabs->groups[retention].slabs);
}

gsize slabs_claimed(const Slabs *slabs)
{
    gsize claimed = claims_total(&slabs->claims);
    return MIN(claimed, share_of(slabs->memory, SHARE_CLAIMS));
}

Slab *slabs_add(Slabs *slabs, Retention retention, gsize size)
{
    Slab *slab = g_new(Slab, 1);
    *slab = (Slab){.retention = retention, .size = size};
    lru_add(slabs->groups[retention].slabs, slab, slab);
    slabs->groups[retention].size += size;
    slabs->size += size;
    return slab;
}

void slabs_remove(Slabs *slabs, Slab *slab)
{
    slabs->groups[slab->retention].open = g_slist_remove(slabs->groups[slab->retention].open, slab);
    slabs->groups[slab->retention].size -= slab->size;
    slabs->size -= slab->size;
    slabs->held_size -= slab->held_parts ? slab->size : 0;
    lru_remove(slabs->groups[slab->retention].slabs, slab);
}

Slab *slabs_find_open(const Slabs *slabs, Retention retention, gsize bytes)
{
    for (GSList *link = slabs->groups[retention].open; link; link = link->next) {
        Slab *slab = link->data;
        if (slab->size - slab->filled >= bytes)
            return slab;
    }
    return NULL;
}

void slabs_touch(Slabs *slabs, Slab *slab)
{
    lru_use(slabs->groups[slab->retention].slabs, slab);
    slab->last_use = ++slabs->clock;
}

void slabs_count_held_parts(Slabs *slabs, Slab *slab, int change)
{
    slabs->held_size -= slab->held_parts ? slab->size : 0;
    slab->held_parts += change;
    slabs->held_size += slab->held_parts ? slab->size : 0;
}

static Slab *least_used(const Slabs *slabs, Retention retention, gboolean may_lose)
{
    LruIter iter = lru_iter(slabs->groups[retention].slabs);
    for (Slab *slab; (slab = lru_next(&iter));)
        if (slab->pins == 0 && (may_lose || slab->held_parts == 0))
            return slab;
    return NULL;
}

Slab *slabs_find_spent(const Slabs *slabs)
{
    for (Retention retention = RETAIN_KEPT; retention < N_RETENTIONS; retention++) {
        const Lru *group = slabs->groups[retention].slabs;
        LruIter iter = lru_iter(group);
        for (guint left = lru_count(group); left > LATEST_SLABS; left--) {
            Slab *slab = lru_next(&iter);
            if (slab->useful_blocks == 0 && slab->pins == 0 && slab->held_parts == 0)
                return slab;
        }
    }
    return NULL;
}

Slab *slabs_choose_victim(const Slabs *slabs, gboolean may_lose)
{
    Slab *spent = slabs_find_spent(slabs);
    if (spent)
        return spent;
    Slab *index = least_used(slabs, RETAIN_INDEX, may_lose);
    Slab *kept = least_used(slabs, RETAIN_KEPT, may_lose);
    Slab *transient = least_used(slabs, RETAIN_TRANSIENT, may_lose);
    gsize room = share_of(slabs->memory, SHARE_TRANSIENT) + slabs_claimed(slabs);
    if (transient && slabs->groups[RETAIN_TRANSIENT].size >= room)
        return transient;
    if (index && slabs->groups[RETAIN_INDEX].size >= share_of(slabs->memory, SHARE_INDEX))
        return index;
    if (kept && transient)
        return kept->last_use < transient->last_use ? kept : transient;
    if (kept || transient)
        return kept ? kept : transient;
    /* Columns that are about to be saved will go before the row index. */
    return may_lose || slabs->held_size == 0 ? index : NULL;
}
