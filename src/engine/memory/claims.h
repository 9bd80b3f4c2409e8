/* Claims: room for the columns that readers are about to come back for.
 *
 * A claim lapses unless it is renewed, so a program that sits idle with its file open holds
 * nothing. */
#pragma once

#include <glib.h>

/* A claim lasts through the round in which it was made, and the next. */
#define CLAIMS_ROUND_US (5 * G_TIME_SPAN_SECOND)

/* One reader's. Starts as {0}. */
typedef struct {
    gsize bytes;
    gint64 round;
} Claim;

/* Starts as {0}. The cache's lock guards it, except for claims_total(). */
typedef struct {
    gint64 round; /* when it began */
    gsize made;   /* atomic: in this round */
    gsize before; /* atomic: in the last */
} Claims;

void claims_renew(Claims *claims, Claim *claim, gsize bytes);
void claims_tidy(Claims *claims, gint64 now);
gsize claims_total(const Claims *claims);
