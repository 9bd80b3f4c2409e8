/* A read of the source that fails while nobody waits for it. */
#include "../rig.h"

#include <errno.h>

#include "engine/dataset/dataset_private.h"
#include "engine/scan/readahead.h"
#include "source/backend.h"

#define PATIENCE_US (60 * G_TIME_SPAN_SECOND)

static gboolean refuse(G_GNUC_UNUSED Source *source, G_GNUC_UNUSED const char *path,
                       G_GNUC_UNUSED const SourceStat *stat, G_GNUC_UNUSED guint64 position,
                       G_GNUC_UNUSED gsize length, G_GNUC_UNUSED guint8 *bytes,
                       G_GNUC_UNUSED Cancel *cancel, GError **error)
{
    return source_fail(error, EACCES);
}

/* A pass that needs its first slice. All of its reads have failed, and the source works again. */
static Readahead *begin_refused_pass(Dataset *dataset)
{
    Scanner *scanner = dataset->tools->scanner;
    g_autoptr(Request) request = request_new(dataset->dictionary, BREADTH_NONE);
    request->index = CONTENT_COUNTS;
    Readahead *pass = readahead_new(scanner, dataset_slices(dataset, NULL, NULL, NULL), request);

    Source *source = dataset->tools->source;
    const SourceBackend *working = source->backend;
    SourceBackend refusing = *working;
    refusing.read = refuse;
    source->backend = &refusing;
    readahead_advance(pass, 0, 1);
    gboolean drained = scheduler_drain(scanner->scheduler, g_get_monotonic_time() + PATIENCE_US);
    source->backend = working;
    assert_true(drained);
    return pass;
}

static void assert_gets(Dataset *dataset, Readahead *pass, gsize slice)
{
    readahead_advance(pass, slice, slice + 1);
    Block *block = readahead_get(pass, slice, &(BankPart){0}, NULL, NULL);
    assert_non_null(block);
    cache_release(dataset_cache(dataset), block);
}

static void a_reader_that_waits_late_is_told_and_may_try_again(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "run.hipo");
    g_autoptr(Readahead) pass = begin_refused_pass(dataset);
    GError *error = NULL;
    assert_null(readahead_get(pass, 0, &(BankPart){0}, NULL, &error));
    assert_failure(&error, SOURCE_ERROR, EACCES, "run.hipo: record 0 at byte");
    assert_gets(dataset, pass, 0);
}

static void what_failed_before_it_was_needed_is_read_again(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "run.hipo");
    g_autoptr(Readahead) pass = begin_refused_pass(dataset);
    for (gsize slice = 1; slice < RIG_RECORDS; slice++)
        assert_gets(dataset, pass, slice);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_reader_that_waits_late_is_told_and_may_try_again),
        RIG_TEST(what_failed_before_it_was_needed_is_read_again),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
