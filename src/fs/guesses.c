/* Guesses come nearly in the order of the file, so a sorted array holds them cheaply. */
#include "fs/guesses.h"

#include "base/search.h"

typedef struct {
    guint64 start;
    guint64 end;
} Guess;

/* The array may have room for twice as many. */
#define CHARGE ((gssize)(2 * sizeof(Guess)))

/* A program that maps or splices would have needed one of this many. */
#define ENOUGH_TO_TRUST 16

static gboolean ends_by(const void *guess, const void *position)
{
    return ((const Guess *)guess)->end <= *(const guint64 *)position;
}

/* For a page that it needs, or a folio of them, the kernel may make one read of just that. */
static gboolean may_be_last_try(guint64 position, gsize size)
{
    return (size & (size - 1)) == 0 && (position & (size - 1)) == 0;
}

gboolean guesses_decline(Guesses *guesses, Engine *engine, gboolean is_direct, guint64 position,
                         gsize size)
{
    if (is_direct && !guesses->declined)
        guesses->declined = g_array_new(FALSE, FALSE, sizeof(Guess));
    GArray *declined = guesses->declined;
    if (is_direct || !declined || guesses->are_needed)
        return FALSE;

    Guess guess = {position, position + size};
    gsize at = search_count_before(declined->data, declined->len, sizeof guess, ends_by, &position);
    guesses->are_needed =
        at < declined->len && g_array_index(declined, Guess, at).start < guess.end;
    if (guesses->are_needed || (declined->len < ENOUGH_TO_TRUST && may_be_last_try(position, size)))
        return FALSE;
    g_array_insert_val(declined, at, guess);
    engine_charge(engine, CHARGE);
    return TRUE;
}

void guesses_clear(Guesses *guesses, Engine *engine)
{
    if (!guesses->declined)
        return;
    engine_charge(engine, -CHARGE * guesses->declined->len);
    g_array_unref(guesses->declined);
}
