/* The disk cache's size limit, and what it evicts. */
#include <glib/gstdio.h>

#include "rig.h"

#define HOUR 3600
#define LIMIT MIB

/* Three of these fit under the limit, and four do not. */
static Batch third(guint version, DiskKind kind)
{
    return kind == DISK_INDEX ? rig_index(version, 10, 26 * KIB)
                              : rig_columns(version, 10, 0x1, 26 * KIB);
}

static void write_aged(const char *directory, Batch batch, int seconds)
{
    g_autoptr(Disk) disk = rig_disk(directory);
    rig_write(disk, batch);
    g_autofree char *path = rig_only_file(directory, batch.version);
    rig_age(path, seconds);
}

static char *plant(const char *directory, const char *name, const char *text, gsize length)
{
    assert_int_equal(g_mkdir_with_parents(directory, 0700), 0);
    char *path = g_build_filename(directory, name, NULL);
    assert_true(g_file_set_contents_full(path, text, (gssize)length, 0, 0600, NULL));
    rig_age(path, 9 * HOUR);
    return path;
}

static void the_longest_unused_columns_go_first(void **state)
{
    write_aged(*state, third(1, DISK_COLUMNS), 3 * HOUR);
    write_aged(*state, third(2, DISK_COLUMNS), 2 * HOUR);
    write_aged(*state, third(3, DISK_INDEX), 5 * HOUR);
    g_autoptr(Disk) disk = disk_new(*state, LIMIT, MIB, 1);
    assert_int_equal(rig_read(disk, third(1, DISK_COLUMNS)), 10);
    rig_write(disk, third(4, DISK_COLUMNS));

    g_autoptr(Disk) later = rig_disk(*state);
    assert_int_equal(rig_read(later, third(1, DISK_COLUMNS)), 10);
    assert_int_equal(rig_read(later, third(2, DISK_COLUMNS)), 0);
    assert_int_equal(rig_read(later, third(3, DISK_INDEX)), 10);
    assert_int_equal(rig_read(later, third(4, DISK_COLUMNS)), 10);
    g_autofree char *evicted = rig_version_path(*state, 2);
    assert_false(g_file_test(evicted, G_FILE_TEST_EXISTS));
}

static void only_an_index_displaces_an_index(void **state)
{
    for (guint version = 1; version <= 3; version++)
        write_aged(*state, third(version, DISK_INDEX), (int)(9 - version) * HOUR);
    g_autoptr(Disk) disk = disk_new(*state, LIMIT, MIB, 1);
    rig_write(disk, third(4, DISK_COLUMNS));
    assert_in_range(rig_read(disk, third(4, DISK_COLUMNS)), 1, 9);
    assert_int_equal(rig_count_files(*state), 4);

    rig_write(disk, third(5, DISK_INDEX));
    assert_int_equal(rig_read(disk, third(1, DISK_INDEX)), 0);
    assert_int_equal(rig_read(disk, third(2, DISK_INDEX)), 10);
    assert_int_equal(rig_read(disk, third(5, DISK_INDEX)), 10);
}

static void columns_that_are_offered_again_count_as_used(void **state)
{
    for (guint version = 1; version <= 3; version++)
        write_aged(*state, third(version, DISK_COLUMNS), (int)(9 - version) * HOUR);
    g_autoptr(Disk) disk = disk_new(*state, LIMIT, MIB, 1);
    assert_int_equal(rig_write(disk, third(1, DISK_COLUMNS)), 0);
    rig_write(disk, third(4, DISK_COLUMNS));

    g_autoptr(Disk) later = rig_disk(*state);
    for (guint version = 1; version <= 4; version++)
        assert_int_equal(rig_read(later, third(version, DISK_COLUMNS)), version == 2 ? 0 : 10);
}

static void a_flush_larger_than_the_limit_keeps_what_fits(void **state)
{
    g_autoptr(Disk) disk = disk_new(*state, LIMIT, MIB, 1);
    Batch batch = rig_columns(1, 40, 0x1, 100 * KIB);
    rig_write(disk, batch);
    assert_in_range(rig_read(disk, batch), 9, 10);
    assert_true(rig_bytes(*state) <= LIMIT);
}

static void an_entry_that_can_never_fit_evicts_nothing(void **state)
{
    g_autoptr(Disk) disk = disk_new(*state, LIMIT, MIB, 1);
    rig_write(disk, third(1, DISK_COLUMNS));
    assert_int_equal(rig_write(disk, rig_columns(2, 1, 0x1, LIMIT)), 0);
    assert_int_equal(rig_count_files(*state), 1);
}

static void a_lowered_limit_holds_after_the_next_write(void **state)
{
    for (guint version = 1; version <= 8; version++)
        write_aged(*state, third(version, DISK_INDEX), HOUR);
    g_autoptr(Disk) disk = disk_new(*state, LIMIT, MIB, 1);
    rig_write(disk, rig_columns(9, 1, 0x1, 10));
    assert_in_range(rig_bytes(*state), LIMIT / 2, LIMIT);
}

static void daemons_that_take_turns_hold_the_limit_together(void **state)
{
    g_autoptr(Disk) one = disk_new(*state, LIMIT, MIB, 1);
    g_autoptr(Disk) other = disk_new(*state, LIMIT, MIB, 1);
    for (guint version = 0; version < 100; version++) {
        rig_write(version % 2 ? one : other, rig_columns(version, 3, 0x1, 10 * KIB));
        assert_true(rig_bytes(*state) <= LIMIT + LIMIT / 16);
    }
    assert_true(rig_bytes(*state) > LIMIT / 2);
}

static void temporaries_count_until_they_are_abandoned(void **state)
{
    rig_pretend((RigMachine){.network = TRUE});
    g_autoptr(Disk) killed = rig_disk(*state);
    Digest version = rig_version(1);
    DiskWriter *writer = disk_writer_new(killed, &version, DISK_COLUMNS);
    rig_add(writer, rig_columns(1, 3, 0x1, 500 * KIB));
    g_autofree char *temporary = rig_only_file(*state, 1);

    g_autoptr(Disk) soon = disk_new(*state, LIMIT, MIB, 1);
    assert_int_equal(rig_write(soon, third(2, DISK_COLUMNS)), 0);
    assert_true(g_file_test(temporary, G_FILE_TEST_EXISTS));

    rig_age(temporary, HOUR);
    g_autoptr(Disk) later = disk_new(*state, LIMIT, MIB, 1);
    assert_true(rig_write(later, third(2, DISK_COLUMNS)) > 0);
    assert_false(g_file_test(temporary, G_FILE_TEST_EXISTS));
    assert_true(disk_writer_finish(writer, &(guint64){0}, NULL));
}

static void files_that_are_not_its_own_stay(void **state)
{
    g_autofree char *root = rig_root(*state);
    g_autofree char *version = rig_version_path(*state, 1);
    g_autofree char *beside = g_build_filename(root, "notes", NULL);
    const char *own_name = "0123456789abcdef0123456789abcdef.columns";
    g_autoptr(GPtrArray) planted = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(planted, plant(*state, own_name, "hipofs\0\1", 8));
    g_ptr_array_add(planted, plant(root, own_name, "hipofs\0\1", 8));
    g_ptr_array_add(planted, plant(beside, own_name, "hipofs\0\1", 8));
    g_ptr_array_add(planted, plant(version, "copy.columns", "hipofs\0\1", 8));

    g_autoptr(Disk) disk = disk_new(*state, LIMIT, MIB, 1);
    for (guint number = 1; number < 12; number++)
        rig_write(disk, third(number, DISK_COLUMNS));
    assert_int_equal(rig_read(disk, third(1, DISK_COLUMNS)), 0);
    for (guint i = 0; i < planted->len; i++)
        assert_true(g_file_test(planted->pdata[i], G_FILE_TEST_EXISTS));
}

typedef struct {
    Disk *disk;
    guint32 seed;
    guint hits;
} Worker;

static gpointer work(gpointer data)
{
    Worker *worker = data;
    g_autoptr(GRand) random = g_rand_new_with_seed(worker->seed);
    for (guint i = 0; i < 150; i++) {
        guint version = g_rand_int(random) % 4;
        guint mask = 1U | 1U << g_rand_int(random) % PARTS;
        Batch batch = i % 5 ? rig_columns(version, 0, mask, 4000) : rig_index(version, 0, 100);
        batch.first = g_rand_int(random) % 20;
        batch.end = batch.first + 5;
        rig_write(worker->disk, batch);
        worker->hits += rig_read(worker->disk, batch);
    }
    return NULL;
}

static void threads_and_daemons_write_merge_and_evict_at_once(void **state)
{
    g_autoptr(Disk) one = disk_new(*state, LIMIT, 4 * KIB, 1);
    g_autoptr(Disk) other = disk_new(*state, LIMIT, MIB, 1);
    Worker workers[4];
    GThread *threads[G_N_ELEMENTS(workers)];
    for (guint i = 0; i < G_N_ELEMENTS(workers); i++) {
        workers[i] = (Worker){.disk = i % 2 ? one : other, .seed = i};
        threads[i] = g_thread_new("worker", work, &workers[i]);
    }
    for (guint i = 0; i < G_N_ELEMENTS(workers); i++)
        g_thread_join(threads[i]);
    for (guint i = 0; i < G_N_ELEMENTS(workers); i++)
        assert_true(workers[i].hits > 150);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_longest_unused_columns_go_first),
        RIG_TEST(only_an_index_displaces_an_index),
        RIG_TEST(columns_that_are_offered_again_count_as_used),
        RIG_TEST(a_flush_larger_than_the_limit_keeps_what_fits),
        RIG_TEST(an_entry_that_can_never_fit_evicts_nothing),
        RIG_TEST(a_lowered_limit_holds_after_the_next_write),
        RIG_TEST(daemons_that_take_turns_hold_the_limit_together),
        RIG_TEST(temporaries_count_until_they_are_abandoned),
        RIG_TEST(files_that_are_not_its_own_stay),
        RIG_TEST(threads_and_daemons_write_merge_and_evict_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
