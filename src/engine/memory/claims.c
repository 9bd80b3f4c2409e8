/* Each round adds up the claims anew, and the last round's sum holds meanwhile. */
#include "engine/memory/claims.h"

void claims_renew(Claims *claims, Claim *claim, gsize bytes)
{
    gsize others = claims->made - (claim->round == claims->round ? claim->bytes : 0);
    __atomic_store_n(&claims->made, others + bytes, __ATOMIC_RELAXED);
    *claim = (Claim){bytes, claims->round};
}

void claims_tidy(Claims *claims, gint64 now)
{
    if (now - claims->round < CLAIMS_ROUND_US)
        return;
    __atomic_store_n(&claims->before, claims->made, __ATOMIC_RELAXED);
    __atomic_store_n(&claims->made, 0, __ATOMIC_RELAXED);
    claims->round = now;
}

gsize claims_total(const Claims *claims)
{
    gsize made = __atomic_load_n(&claims->made, __ATOMIC_RELAXED);
    gsize before = __atomic_load_n(&claims->before, __ATOMIC_RELAXED);
    return MAX(made, before);
}
