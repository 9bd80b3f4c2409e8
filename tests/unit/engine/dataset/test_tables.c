/* Counting and reading: passes, readers, the memory cap and cancelling. */
#include "../rig.h"

#include <string.h>

#define SAMPLES 64
#define WAVE_ROWS 4

static void every_layout_gives_the_rows_that_were_written(void **state)
{
    const char *paths[] = {"run.hipo", "columns.hipo", "unclosed.hipo"};
    for (gsize i = 0; i < G_N_ELEMENTS(paths); i++) {
        g_autoptr(Dataset) dataset = open_file(*state, paths[i]);
        assert_hits(dataset, 0, RIG_EVENTS);
    }
}

static void one_pass_counts_all_banks_and_keeps_the_one_asked_for(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "run.hipo");
    assert_false(table_is_counted(dataset, bank_of(dataset, WAVES)));
    assert_hits(dataset, 0, RIG_EVENTS);
    assert_true(table_is_counted(dataset, bank_of(dataset, WAVES)));
    assert_int_equal(count(dataset, WAVES)->rows, WAVE_ROWS * RIG_EVENTS);
    assert_int_equal(count(dataset, NEVER)->rows, 0);
    assert_int_equal(engine_stats(*state).passes, 1);
    assert_int_equal(engine_stats(*state).records_read, RIG_RECORDS);
}

static void totals_count_only_events_that_have_rows(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "run.hipo");
    assert_null(table_known_totals(dataset));
    g_autoptr(Request) hint = dataset_request(dataset, 0);
    g_autofree BankTotal *totals = table_totals(dataset, hint, NULL, NULL);
    const guint64 rows = 2 * RIG_EVENTS;
    const BankTotal hits = {rows, RIG_EVENTS * 4 / 5, rows * 12};
    const BankTotal never = {0};
    assert_memory_equal(&totals[0], &hits, sizeof hits);
    assert_memory_equal(&totals[2], &never, sizeof never);
}

static void slices_begin_where_records_do(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "run.hipo");
    const Table *table = count(dataset, HITS);
    assert_int_equal(table->n_slices, RIG_RECORDS);
    for (gsize i = 0; i <= RIG_RECORDS; i++)
        assert_int_equal(table->slice_rows[i], 200 * i);
}

static void several_columns_are_read_together_and_within_their_bounds(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "run.hipo");
    const ColumnId ids_read[] = {VALUES(1), {COLUMN_ROW}, VALUES(0)};
    g_autoptr(Reader) reader = reader_new(dataset, 0, READER_FIXED);

    /* The last row of record 0 and the first of record 1, to odd addresses. */
    guint8 bytes[35];
    memset(bytes, 0xee, sizeof bytes);
    guint8 *out[] = {bytes + 1, bytes + 9, bytes + 17};
    for (gsize i = 0; i < G_N_ELEMENTS(out); i++)
        assert_true(column_read(reader_column(reader, count(dataset, HITS), ids_read[i]), 199, 2,
                                out[i], NULL, NULL));

    const float halves[] = {49501.5F, 50500};
    const gint32 rows[] = {3, 0};
    const gint64 ids[] = {99003, 101000};
    assert_memory_equal(out[0], halves, sizeof halves);
    assert_memory_equal(out[1], rows, sizeof rows);
    assert_memory_equal(out[2], ids, sizeof ids);
    assert_int_equal(bytes[0], 0xee);
    assert_int_equal(bytes[33], 0xee);
}

static void slices_are_read_in_one_pass_without_a_count(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "long.hipo");
    const HipoSchema *hits = bank_of(dataset, HITS);
    gsize n_slices = table_count(dataset, hipo_events_schema(), NULL, NULL, NULL)->n_slices;
    g_autoptr(Reader) reader = reader_new(dataset, 0, READER_FIXED);
    reader_add(reader, hits, VALUES(0));
    for (gsize slice = 0; slice < n_slices; slice += 2) {
        g_autofree Table *table = reader_count(reader, hits, slice, slice + 2, NULL, NULL);
        assert_int_equal(table->rows, 400);
        table->rows_before = 200 * slice;
        gint64 value[2];
        Column ids = reader_column_of(reader, table, VALUES(0));
        assert_true(column_read(&ids, 199, 2, (guint8 *)value, NULL, NULL));
        assert_int_equal(value[0], 100000 * slice + 99003);
        assert_int_equal(value[1], 100000 * slice + 101000);
        Column offsets = reader_column_of(reader, table, (ColumnId){COLUMN_OFFSETS});
        assert_true(column_read(&offsets, 199, 2, (guint8 *)value, NULL, NULL));
        assert_int_equal(value[0], 200 * slice + 396);
        assert_int_equal(value[1], 200 * slice + 400);
    }
    assert_int_equal(engine_stats(*state).passes, 0);
    assert_int_equal(engine_stats(*state).records_read, n_slices);
}

typedef struct {
    Column *column;
    guint32 seed;
} Racer;

/* Returns how many reads were right, since cmocka's checks belong to the main thread. */
static gpointer read_random_waves(gpointer data)
{
    Racer *racer = data;
    g_autoptr(GRand) random = g_rand_new_with_seed(racer->seed);
    g_autofree gint32 *samples = g_new(gint32, 1000 * SAMPLES);
    guint8 *out = (guint8 *)samples;
    int right = 0;
    for (int i = 0; i < 50; i++) {
        int rows = g_rand_int_range(random, 1, 1000);
        int first = g_rand_int_range(random, 0, WAVE_ROWS * RIG_LONG_EVENTS - rows);
        gboolean same = column_read(racer->column, first, rows, out, NULL, NULL);
        for (int at = 0; same && at < rows * SAMPLES; at++)
            same = samples[at] == (first + at / SAMPLES) / WAVE_ROWS;
        right += same;
    }
    return GINT_TO_POINTER(right);
}

static void threads_share_a_reader_of_a_column_larger_than_memory(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "long.hipo");
    g_autoptr(Reader) reader = reader_new(dataset, 0, READER_FIXED);
    Column *column = reader_column(reader, count(dataset, WAVES), VALUES(0));
    Racer racers[8];
    GThread *threads[G_N_ELEMENTS(racers)];
    for (guint32 i = 0; i < G_N_ELEMENTS(racers); i++) {
        racers[i] = (Racer){column, i};
        threads[i] = g_thread_new("racer", read_random_waves, &racers[i]);
    }
    int right = 0;
    for (gsize i = 0; i < G_N_ELEMENTS(threads); i++)
        right += GPOINTER_TO_INT(g_thread_join(threads[i]));
    assert_int_equal(right, 50 * G_N_ELEMENTS(racers));
    assert_in_range(engine_stats(*state).memory_peak, 1, ENGINE_MIN_MEMORY);
}

static void a_charge_evicts_columns_which_are_then_read_again(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "run.hipo");
    assert_hits(dataset, 0, RIG_EVENTS);
    guint64 kept = engine_stats(*state).memory_kept;
    engine_charge(*state, ENGINE_MIN_MEMORY);
    assert_true(engine_stats(*state).memory_kept < kept);
    engine_charge(*state, -(gssize)ENGINE_MIN_MEMORY);
    assert_hits(dataset, 0, RIG_EVENTS);
    assert_true(engine_stats(*state).records_read > RIG_RECORDS);
}

static void a_record_too_large_for_memory_names_the_option(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "wide.hipo");
    GError *error = NULL;
    assert_null(try_count(dataset, HITS, NULL, &error));
    assert_failure(&error, ENGINE_ERROR, ENGINE_ERROR_MEMORY, "memory=");
}

static void a_cancelled_count_fails_and_can_be_repeated(void **state)
{
    g_autoptr(Dataset) dataset = open_file(*state, "long.hipo");
    Cancel cancel = {0};
    cancel_request(&cancel);
    GError *error = NULL;
    assert_null(try_count(dataset, HITS, &cancel, &error));
    assert_failure(&error, ENGINE_ERROR, ENGINE_ERROR_CANCELLED, "");
    assert_hits(dataset, 0, RIG_LONG_EVENTS);
}

static void raise_flag(gpointer flag)
{
    *(gboolean *)flag = TRUE;
}

static void work_is_done_when_its_call_returns(void **state)
{
    gboolean done = FALSE;
    g_autoptr(Dataset) dataset = open_file(*state, "run.hipo");
    workers_run_plain(dataset_workers(dataset), raise_flag, &done);
    assert_true(done);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_layout_gives_the_rows_that_were_written),
        RIG_TEST(one_pass_counts_all_banks_and_keeps_the_one_asked_for),
        RIG_TEST(totals_count_only_events_that_have_rows),
        RIG_TEST(slices_begin_where_records_do),
        RIG_TEST(several_columns_are_read_together_and_within_their_bounds),
        RIG_TEST(slices_are_read_in_one_pass_without_a_count),
        RIG_TEST(threads_share_a_reader_of_a_column_larger_than_memory),
        RIG_TEST(a_charge_evicts_columns_which_are_then_read_again),
        RIG_TEST(a_record_too_large_for_memory_names_the_option),
        RIG_TEST(a_cancelled_count_fails_and_can_be_repeated),
        RIG_TEST(work_is_done_when_its_call_returns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
