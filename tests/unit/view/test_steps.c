/* What a reader that goes branch by branch claims, and where it is still showing its columns. */
#include "view/steps.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>

#include <cmocka.h>

#define MIB ((gsize)1 << 20)
#define LIMIT (64 * MIB)

/* Reads a basket in each of these slices. The columns have a MiB in each. */
static void run(Steps *steps, guint column, gsize first, gsize end, gboolean is_new)
{
    for (gsize slice = first; slice < end; slice++)
        steps_note(steps, (Stretch){column, slice, slice + 1}, MIB, is_new && slice == first);
}

static gsize claimed(const Cache *cache)
{
    return LIMIT - share_memory_for(cache_share(cache, SHARE_SLAB), SHARE_SLAB);
}

static void a_reader_of_whole_clusters_claims_nothing(G_GNUC_UNUSED void **state)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    Steps steps = {cache};
    for (gsize slice = 0; slice < 30; slice++)
        for (guint column = 0; column < 3; column++)
            run(&steps, column, slice, slice + 1, slice == 0);
    assert_int_equal(claimed(cache), 0);
}

static void the_longest_run_is_claimed_until_the_end(G_GNUC_UNUSED void **state)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    Steps steps = {cache};
    run(&steps, 0, 0, 20, FALSE);
    run(&steps, 1, 0, 5, FALSE);
    assert_in_range(claimed(cache), 20 * MIB, 30 * MIB);
    steps_end(&steps);
    assert_int_equal(claimed(cache), 0);
}

static void a_claim_lapses_while_its_reader_is_idle(G_GNUC_UNUSED void **state)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    Steps idle = {cache};
    Steps busy = {cache};
    run(&idle, 0, 0, 20, FALSE);
    for (guint column = 0; column < 2; column++) {
        run(&busy, column, 0, 8, FALSE);
        assert_in_range(claimed(cache), 28 * MIB, 40 * MIB);
        cache_tidy(cache, (column + 1) * CLAIMS_ROUND_US);
    }
    cache_tidy(cache, 3 * CLAIMS_ROUND_US - 1);
    assert_in_range(claimed(cache), 8 * MIB, 10 * MIB);
    cache_tidy(cache, 3 * CLAIMS_ROUND_US);
    assert_int_equal(claimed(cache), 0);
    run(&idle, 1, 0, 5, FALSE);
    assert_in_range(claimed(cache), 20 * MIB, 30 * MIB);
}

static void a_step_that_cannot_fit_claims_nothing(G_GNUC_UNUSED void **state)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    Steps steps = {cache};
    run(&steps, 0, 0, 60, FALSE);
    run(&steps, 1, 0, 20, TRUE);
    assert_int_equal(claimed(cache), 0);
}

static void claims_together_leave_a_quarter(G_GNUC_UNUSED void **state)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    Steps readers[] = {{cache}, {cache}, {cache}};
    for (gsize i = 0; i < G_N_ELEMENTS(readers); i++)
        run(&readers[i], 0, 0, 30, FALSE);
    assert_int_equal(claimed(cache), LIMIT / 4 * 3);
}

static void only_a_step_that_shows_a_new_column_is_learned(G_GNUC_UNUSED void **state)
{
    g_autoptr(Cache) cache = cache_new(LIMIT);
    Steps steps = {cache};
    run(&steps, 0, 10, 20, TRUE);
    assert_int_equal(steps_to_learn(&steps, 19).end, 0);
    run(&steps, 1, 10, 20, TRUE);
    run(&steps, 2, 10, 11, FALSE);
    assert_int_equal(steps_to_learn(&steps, 15).first, 10);
    assert_int_equal(steps_to_learn(&steps, 15).end, 20);
    assert_int_equal(steps_to_learn(&steps, 20).end, 0);
    run(&steps, 0, 20, 30, FALSE);
    run(&steps, 1, 20, 21, FALSE);
    assert_int_equal(steps_to_learn(&steps, 20).end, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reader_of_whole_clusters_claims_nothing),
        cmocka_unit_test(the_longest_run_is_claimed_until_the_end),
        cmocka_unit_test(a_claim_lapses_while_its_reader_is_idle),
        cmocka_unit_test(a_step_that_cannot_fit_claims_nothing),
        cmocka_unit_test(claims_together_leave_a_quarter),
        cmocka_unit_test(only_a_step_that_shows_a_new_column_is_learned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
