/* The steps of a reader that goes branch by branch, as two of uproot's sources do.
 *
 * Such a reader takes many baskets of one branch, which make a run, and then goes back for the same
 * of the next branch. The columns of the whole step must stay in memory meanwhile, so their bytes
 * are claimed. For any other reader a run is one basket. The caller has the lock. */
#pragma once

#include "engine/memory/cache.h"

/* The entries of one column in the slices from first up to end. */
typedef struct {
    guint column;
    gsize first;
    gsize end;
} Stretch;

/* Starts as {cache}. */
typedef struct {
    Cache *cache;
    Stretch run;
    guint baskets;   /* in it */
    guint64 bytes;   /* of all columns that are read, in those after the first */
    guint64 largest; /* bytes of any run */
    Stretch step;    /* the last run of several baskets */
    gboolean learns; /* the step has shown a column that was not known */
    Claim claim;
} Steps;

/* Says that a basket is being begun, in whose slices all columns that are read have these bytes.
 * They matter only if it is of the run's column. is_new says that its column was not among those.
 */
void steps_note(Steps *steps, Stretch basket, guint64 bytes, gboolean is_new);

/* The step, if it has this slice and more columns are likely to be read in it; or {0}. */
Stretch steps_to_learn(const Steps *steps, gsize slice);

/* Forgets the reader, and withdraws its claim. */
void steps_end(Steps *steps);
