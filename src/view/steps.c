/* Following runs, and claiming memory for them. */
#include "view/steps.h"

#include "engine/core/shares.h"

/* Threads that read side by side make shorter runs by chance. */
#define LEAST_BASKETS 4

/* While more columns may follow, a step takes all that it can. */
static guint64 needed(const Steps *steps)
{
    guint64 most = share_of(cache_limit(steps->cache), SHARE_CLAIMS);
    return MAX(steps->largest, steps->learns ? most : 0);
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
    } else {
        steps->bytes += bytes;
    }
    steps->run.first = MIN(steps->run.first, basket.first);
    steps->run.end = MAX(steps->run.end, basket.end);
    if (++steps->baskets >= LEAST_BASKETS)
        steps->largest = MAX(steps->largest, steps->bytes);
    steps->learns = (steps->learns || is_new) && is_in_step(steps, basket.first);
    if (steps->baskets >= LEAST_BASKETS || steps->learns)
        cache_claim(steps->cache, &steps->claim, needed(steps));
}

Stretch steps_to_learn(const Steps *steps, gsize slice)
{
    return steps->learns && is_in_step(steps, slice) ? steps->step : (Stretch){0};
}

void steps_end(Steps *steps)
{
    cache_claim(steps->cache, &steps->claim, 0);
    *steps = (Steps){steps->cache};
}
