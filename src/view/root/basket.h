/* A basket: the entries of one branch for some whole slices. */
#pragma once

#include "engine/dataset/reader.h"
#include "view/root/branches.h"
#include "view/root/out.h"
#include "view/root/packed.h"

/* ROOT holds the size in an int, and adds a twentieth when it makes room. */
#define BASKET_MAX_SIZE 2000000000U

/* The size of a basket, or of several of one table, as it depends on what they hold. */
typedef struct {
    guint64 fixed;
    guint64 each_event;
    guint64 each_row;
    guint packed[N_PACKINGS]; /* how many have each of these contents */
} BasketCost;

typedef struct {
    const Branch *branch;
    guint index; /* of that */
    guint64 position;
    guint64 size;
    gsize first_slice;
    gsize end_slice;
    guint64 events;

    const Table *table;  /* of the bank, with at least those slices */
    guint64 first_event; /* in that */
    guint64 first_row;
    guint64 rows;
} Basket;

/* is_empty gives the cost for basket_put_empty(). */
BasketCost basket_cost(const Branch *branch, gboolean is_empty);

static inline guint64 basket_size(const BasketCost *cost, guint64 events, guint64 rows)
{
    guint64 size = cost->fixed + cost->each_event * events + cost->each_row * rows;
    for (Packing i = 0; i < N_PACKINGS; i++)
        size += cost->packed[i] ? cost->packed[i] * packed_size(i, events) : 0;
    return size;
}

/* Fails if it is larger than ROOT can read. */
gboolean basket_check(const Basket *basket, GError **error);

/* Writes what the window holds of the basket. Fails at an event with more than the branch's
 * most_rows. */
gboolean basket_put(Out *out, const Basket *basket, Reader *reader, Cancel *cancel, GError **error);

/* Writes its key alone, and returns whether the window ends within that. */
gboolean basket_put_key(Out *out, const Basket *basket);

/* basket_put() in compressed form, for a bank without rows. */
void basket_put_empty(Out *out, const Basket *basket);
