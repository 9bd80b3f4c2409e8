/* Which jobs are made, and in which order and number they run. */
#include "../fake.h"

#include "engine/core/error.h"

#define SLICE(record) (&(Slice){0, (record), 0, 1})

static FileRequest *request_of(File *file, gconstpointer owner)
{
    g_autoptr(Request) request = request_new(file->dictionary, BREADTH_NONE);
    request->index = CONTENT_COUNTS;
    return file_request_new(file, 0, request, &(Allowance){0}, owner);
}

static gboolean submit(Fake *fake, FileRequest *request, guint32 record)
{
    return scheduler_submit(fake->scanner.scheduler, request, SLICE(record), 1);
}

static void await(Fake *fake, FileRequest *request, guint32 record)
{
    Block *block = scheduler_await(fake->scanner.scheduler, request, SLICE(record), (BankPart){0},
                                   0, NULL, NULL);
    assert_non_null(block);
    assert_int_equal(block->key.record, record);
    cache_release(fake->scanner.cache, block);
}

/* Leaves the job as one that somebody has waited for. */
static void await_and_give_up(Fake *fake, FileRequest *request, guint32 record)
{
    Cancel cancel = {0};
    cancel_request(&cancel);
    g_autoptr(GError) error = NULL;
    assert_null(scheduler_await(fake->scanner.scheduler, request, SLICE(record), (BankPart){0}, 0,
                                &cancel, &error));
    assert_true(g_error_matches(error, ENGINE_ERROR, ENGINE_ERROR_CANCELLED));
}

static void neighbouring_records_make_one_job(void **state)
{
    Fake *fake = *state;
    g_autoptr(FileRequest) request = request_of(fake->file, NULL);
    const Slice slices[] = {*SLICE(3), *SLICE(4), *SLICE(5)};
    assert_true(scheduler_submit(fake->scanner.scheduler, request, slices, 3));
    assert_started(fake, "3");
    assert_true(file_request_is_met(request, fake->scanner.cache, SLICE(5)));
}

static void a_task_joins_the_job_that_has_its_record(void **state)
{
    Fake *fake = *state;
    g_autoptr(FileRequest) first = request_of(fake->file, "first");
    g_autoptr(FileRequest) second = request_of(fake->file, "second");
    fake_hold(fake, TRUE);
    assert_true(submit(fake, first, 7));
    fake_await_held(fake, 1);
    assert_false(submit(fake, second, 7));
    fake_hold(fake, FALSE);
    assert_started(fake, "7");
}

static void an_awaited_job_overtakes_readahead(void **state)
{
    Fake *fake = *state;
    g_autoptr(FileRequest) request = request_of(fake->file, NULL);
    fake_hold(fake, TRUE);
    for (guint32 record = 0; record < 4; record++)
        submit(fake, request, record);
    await_and_give_up(fake, request, 3);
    await_and_give_up(fake, request, 9);
    fake_hold(fake, FALSE);
    assert_started(fake, "0 3 9 1 2");
}

static void abandoning_drops_only_that_owners_waiting_jobs(void **state)
{
    Fake *fake = *state;
    g_autoptr(FileRequest) leaving = request_of(fake->file, fake);
    g_autoptr(FileRequest) staying = request_of(fake->file, NULL);
    fake_hold(fake, TRUE);
    for (guint32 record = 0; record < 4; record++)
        submit(fake, leaving, record);
    submit(fake, staying, 2);
    scheduler_abandon(fake->scanner.scheduler, fake);
    fake_hold(fake, FALSE);
    assert_started(fake, "0 2");
}

static void slow_reads_get_more_jobs_up_to_io_depth(void **state)
{
    Fake *fake = *state;
    g_autoptr(FileRequest) request = request_of(fake->file, NULL);
    assert_int_equal(scheduler_depth(fake->scanner.scheduler), 1);
    g_atomic_int_set(&fake->files.latency_us, G_USEC_PER_SEC);
    fake_hold(fake, TRUE);
    for (guint32 record = 0; record < 10; record++)
        submit(fake, request, record);
    fake_await_held(fake, FAKE_IO_DEPTH);

    /* What had not started is gone, so the count shows that no more had. */
    scheduler_abandon(fake->scanner.scheduler, NULL);
    fake_hold(fake, FALSE);
    assert_int_equal(fake_count_started(fake), FAKE_IO_DEPTH);
}

static void a_file_that_hangs_does_not_stall_another(void **state)
{
    Fake *fake = *state;
    g_autoptr(FileRequest) hanging = request_of(fake->file, NULL);
    g_autoptr(FileRequest) sound = request_of(fake->other_file, NULL);
    g_atomic_int_set(&fake->files.latency_us, G_USEC_PER_SEC);
    fake_hold(fake, TRUE);
    for (guint32 record = 0; record < 10; record++)
        submit(fake, hanging, record);
    fake_await_held(fake, FAKE_IO_DEPTH);
    await(fake, sound, 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FAKE_TEST(neighbouring_records_make_one_job),
        FAKE_TEST(a_task_joins_the_job_that_has_its_record),
        FAKE_TEST(an_awaited_job_overtakes_readahead),
        FAKE_TEST(abandoning_drops_only_that_owners_waiting_jobs),
        FAKE_TEST(slow_reads_get_more_jobs_up_to_io_depth),
        FAKE_TEST(a_file_that_hangs_does_not_stall_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
