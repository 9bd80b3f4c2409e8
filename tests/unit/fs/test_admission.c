/* Which calls run, wait and yield, on a clock that the tests set. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "fs/admission.h"

#define CROWD 100
#define MINUTE G_TIME_SPAN_MINUTE

typedef struct {
    Admission *admission;
    Ticket tickets[4 * CROWD];
    guint used;
} Rig;

static int setup(void **state)
{
    Rig *rig = *state = g_new0(Rig, 1);
    rig->admission = admission_new(ADMISSION_USUAL_THREADS);
    return 0;
}

static int teardown(void **state)
{
    admission_free(((Rig *)*state)->admission);
    g_free(*state);
    return 0;
}

static Ticket *enter(Rig *rig, Work work, guint64 file, guint64 folder, gint64 now)
{
    Ticket *ticket = &rig->tickets[rig->used++];
    *ticket = (Ticket){.work = work, .file = file, .folder = folder};
    admission_enter(rig->admission, ticket, now);
    return ticket;
}

/* Returns how many of them run. */
static guint enter_crowd(Rig *rig, Work work, guint64 files, guint64 folders)
{
    guint running = 0;
    for (guint i = 0; i < CROWD; i++)
        running += enter(rig, work, i % files, i % folders, 0)->is_running;
    return running;
}

static void work_never_takes_more_threads_than_there_are(void **state)
{
    Rig *rig = *state;
    for (guint threads = ADMISSION_LEAST_THREADS; threads <= 2 * ADMISSION_USUAL_THREADS;
         threads++) {
        admission_free(rig->admission);
        *rig = (Rig){.admission = admission_new(threads)};
        guint running = 0;
        for (Work work = 0; work < N_WORKS; work++)
            running += enter_crowd(rig, work, CROWD, CROWD);
        assert_in_range(running, ADMISSION_LEAST_THREADS, threads);
    }
}

static void further_threads_serve_the_reads_of_one_file(void **state)
{
    Rig *rig = *state;
    guint usual = enter_crowd(rig, WORK_READS, 1, 1);
    admission_free(rig->admission);
    *rig = (Rig){.admission = admission_new(ADMISSION_USUAL_THREADS + 20)};
    assert_int_equal(enter_crowd(rig, WORK_READS, 1, 1), usual + 20);
    assert_true(enter(rig, WORK_READS, 1, 1, 0)->is_running);
}

static void a_crowd_on_one_file_leaves_threads_for_others(void **state)
{
    for (Work work = 0; work < N_WORKS; work++) {
        enter_crowd(*state, work, 1, 1);
        assert_true(enter(*state, work, 1, 0, MINUTE)->is_running);
    }
}

static void a_crowd_in_one_folder_leaves_threads_for_others(void **state)
{
    enter_crowd(*state, WORK_NAMES, CROWD, 1);
    assert_true(enter(*state, WORK_NAMES, CROWD, 1, MINUTE)->is_running);
}

static void parked_calls_start_in_order(void **state)
{
    Rig *rig = *state;
    guint running = enter_crowd(rig, WORK_READS, CROWD, 1);
    assert_null(admission_peek(rig->admission, 1));
    assert_null(admission_choose_to_yield(rig->admission, 1));
    admission_leave(rig->admission, &rig->tickets[0], 1);
    assert_ptr_equal(admission_peek(rig->admission, 1), &rig->tickets[running]);
}

static void the_youngest_yields_to_the_newest_unless_it_hangs(void **state)
{
    Rig *rig = *state;
    guint running = enter_crowd(rig, WORK_PASSES, 1, 1);
    const Ticket *newest = enter(rig, WORK_PASSES, 0, 0, MINUTE);
    assert_ptr_equal(admission_choose_to_yield(rig->admission, MINUTE), &rig->tickets[running - 1]);
    assert_null(admission_choose_to_yield(rig->admission, MINUTE));

    Ticket *next = admission_choose_to_yield(rig->admission, 2 * MINUTE);
    assert_ptr_equal(next, &rig->tickets[running - 2]);
    admission_park(rig->admission, next, 2 * MINUTE);
    assert_ptr_equal(admission_peek(rig->admission, 2 * MINUTE), newest);
}

static void a_parked_call_shares_the_progress_of_its_file(void **state)
{
    Rig *rig = *state;
    enter_crowd(rig, WORK_READS, 2, 1);
    admission_note_progress(rig->admission, &rig->tickets[0], MINUTE);
    assert_int_equal(admission_last_progress(rig->admission, &rig->tickets[CROWD - 2]), MINUTE);
    assert_int_equal(admission_last_progress(rig->admission, &rig->tickets[CROWD - 1]), 0);
}

#define TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(work_never_takes_more_threads_than_there_are),
        TEST(further_threads_serve_the_reads_of_one_file),
        TEST(a_crowd_on_one_file_leaves_threads_for_others),
        TEST(a_crowd_in_one_folder_leaves_threads_for_others),
        TEST(parked_calls_start_in_order),
        TEST(the_youngest_yields_to_the_newest_unless_it_hangs),
        TEST(a_parked_call_shares_the_progress_of_its_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
