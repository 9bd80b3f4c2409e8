/* Following runs, and claiming memory for them. */
#include "view/steps.h"

#include "engine/core/shares.h"

/* Threads that read side by side make shorter runs by chance. */
#define LEAST_BASKETS 4

/* For the offsets, and the ends of slabs that stay empty. */
#define MARGIN 1.25

static void claim(Steps *steps, gsize bytes)
{
    if (bytes != steps->claimed)
        cache_claim(steps->cache, (gssize)bytes - (gssize)steps->claimed);
    steps->claimed = bytes;
}

/* Nothing is gained by making room for a step that cannot fit. */
static gsize needed(const Steps *steps)
{
    gsize most = share_of(cache_limit(steps->cache), SHARE_CLAIMS);
    if (steps->largest > most)
        return 0;
    return steps->learns ? most : (gsize)((double)steps->largest * MARGIN);
}

static gboolean is_in_step(const Steps *steps, gsize slice)
{
    return steps->step.first <= slice && slice < steps->step.end;
}

void steps_note(Steps *steps, Stretch basket, guint64 bytes, gboolean is_new)
{
    if (basket.column != steps->run.column || steps->baskets == 0) {
        if (steps->baskets >= LEAST_BASKETS)
            steps->step = steps->run;
        steps->run = basket;
        steps->bytes = steps->baskets = 0;
    }
    steps->run.first = MIN(steps->run.first, basket.first);
    steps->run.end = MAX(steps->run.end, basket.end);
    steps->bytes += bytes;
    if (++steps->baskets >= LEAST_BASKETS)
        steps->largest = MAX(steps->largest, steps->bytes);
    steps->learns = (steps->learns || is_new) && is_in_step(steps, basket.first);
    claim(steps, needed(steps));
}

Stretch steps_to_learn(const Steps *steps, gsize slice)
{
    return steps->learns && is_in_step(steps, slice) ? steps->step : (Stretch){0};
}

void steps_end(Steps *steps)
{
    claim(steps, 0);
    *steps = (Steps){steps->cache};
}
