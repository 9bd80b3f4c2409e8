/* What the disk cache stores and gives back when nothing goes wrong. */
#include <glib/gstdio.h>

#include "rig.h"

static void entries_outlive_their_daemon(void **state)
{
    g_autoptr(Disk) first = rig_disk(*state);
    guint64 written = rig_write(first, rig_columns(1, 20, ALL_PARTS, 300));
    written += rig_write(first, rig_columns(2, 2, 3, 1500 * KIB));
    written += rig_write(first, rig_index(1, 20, 90));
    assert_int_equal(written, rig_bytes(*state));

    g_autoptr(Disk) second = rig_disk(*state);
    assert_int_equal(rig_read(second, rig_columns(1, 20, ALL_PARTS, 300)), 20);
    assert_int_equal(rig_read(second, rig_columns(2, 2, 2, 1500 * KIB)), 2);
    assert_int_equal(rig_read(second, rig_index(1, 20, 90)), 20);
}

static void only_what_was_written_is_found(void **state)
{
    g_autoptr(Disk) disk = rig_disk(*state);
    Batch batch = rig_columns(1, 5, 0x5, 10);
    rig_write(disk, batch);
    assert_int_equal(rig_read(disk, rig_columns(1, 9, 0x5, 10)), 5);
    assert_int_equal(rig_read(disk, rig_columns(1, 5, 0x7, 10)), 0);
    assert_int_equal(rig_read(disk, rig_columns(2, 5, 0x5, 10)), 0);
    assert_int_equal(rig_read(disk, rig_index(1, 5, 10)), 0);

    Digest version = rig_version(1);
    assert_true(disk_has_content(disk, &version, batch.content));
    assert_false(disk_has_content(disk, &version, batch.content - 1));
    assert_false(disk_has_content(disk, &version, batch.content + 1));
    assert_null(disk_find(disk, &version, (DiskKey){batch.content, 0}, (guint8[]){1, 0}, 2));
}

static void an_empty_part_is_not_an_absent_one(void **state)
{
    g_autoptr(Disk) disk = rig_disk(*state);
    rig_write(disk, rig_columns(1, 3, 0x3, 0));
    rig_write(disk, rig_index(1, 3, 0));
    assert_int_equal(rig_read(disk, rig_columns(1, 3, 0x3, 0)), 3);
    assert_int_equal(rig_read(disk, rig_columns(1, 3, 0x4, 0)), 0);
    assert_int_equal(rig_read(disk, rig_index(1, 3, 0)), 3);
}

static void entries_may_come_in_any_order(void **state)
{
    g_autoptr(Disk) disk = rig_disk(*state);
    Digest version = rig_version(1);
    DiskWriter *writer = disk_writer_new(disk, &version, DISK_COLUMNS);
    const guint32 contents[] = {9, G_MAXUINT32, 0, 4};
    Batch batch = rig_columns(1, 0, 0x3, 20);
    for (guint i = 0; i < 40; i++) {
        batch.content = contents[i % 4];
        batch.first = i / 4 * 7 % 10;
        batch.end = batch.first + 1;
        rig_add(writer, batch);
    }
    assert_true(disk_writer_finish(writer, &(guint64){0}, NULL));
    batch = rig_columns(1, 10, 0x3, 20);
    for (guint i = 0; i < 4; i++) {
        batch.content = contents[i];
        assert_int_equal(rig_read(disk, batch), 10);
    }
}

static void reading_and_empty_writers_create_nothing(void **state)
{
    g_autofree char *directory = g_build_filename(*state, "cache", NULL);
    g_autoptr(Disk) disk = rig_disk(directory);
    assert_int_equal(rig_read(disk, rig_index(1, 1, 1)), 0);
    assert_int_equal(rig_write(disk, rig_columns(1, 0, 1, 1)), 0);
    assert_false(g_file_test(directory, G_FILE_TEST_EXISTS));
}

static void a_part_is_stored_once(void **state)
{
    g_autoptr(Disk) disk = rig_disk(*state);
    for (guint parts = 1; parts <= PARTS; parts++)
        rig_write(disk, rig_columns(1, 4, (1U << parts) - 1, 10000));
    assert_int_equal(rig_read(disk, rig_columns(1, 4, ALL_PARTS, 10000)), 4);
    assert_in_range(rig_bytes(*state), 480000, 490000);

    g_autoptr(Disk) other = rig_disk(*state);
    assert_int_equal(rig_write(other, rig_columns(1, 4, ALL_PARTS, 10000)), 0);
}

static void daemons_that_write_the_same_at_once_leave_one_copy(void **state)
{
    g_autoptr(Disk) one = rig_disk(*state);
    g_autoptr(Disk) other = rig_disk(*state);
    Batch batch = rig_index(1, 10, 100);
    Digest version = rig_version(1);
    DiskWriter *slow = disk_writer_new(one, &version, DISK_INDEX);
    rig_add(slow, batch);
    assert_true(rig_write(other, batch) > 0);
    assert_true(disk_writer_finish(slow, &(guint64){0}, NULL));
    assert_int_equal(rig_count_files(*state), 1);
    assert_int_equal(rig_read(one, batch), 10);
}

static void many_small_flushes_leave_few_files(void **state)
{
    g_autoptr(Disk) disk = rig_disk(*state);
    g_autoptr(Disk) onlooker = rig_disk(*state);
    for (guint32 end = 1; end <= 60; end++) {
        rig_write(disk, rig_columns(1, end, 0x3, 50));
        rig_write(disk, rig_index(1, end, 50));
        assert_int_equal(rig_read(onlooker, rig_columns(1, 1, 0x3, 50)), 1);
    }
    assert_in_range(rig_count_files(*state), 2, 14);
    assert_int_equal(rig_read(disk, rig_columns(1, 60, 0x3, 50)), 60);
    assert_int_equal(rig_read(disk, rig_index(1, 60, 50)), 60);
}

static void many_versions_need_few_descriptors_and_no_memory(void **state)
{
    guint before = rig_count_files("/proc/self/fdinfo");
    g_autoptr(Disk) disk = disk_new(*state, 1024 * MIB, 0, 1);
    for (guint version = 0; version < 100; version++)
        rig_write(disk, rig_columns(version, 2, 0x3, 50));
    for (guint version = 0; version < 100; version++)
        assert_int_equal(rig_read(disk, rig_columns(version, 2, 0x3, 50)), 2);
    assert_in_range(rig_count_files("/proc/self/fdinfo"), before, before + 8);
}

static void an_entry_may_have_more_parts_than_one_write_takes(void **state)
{
    g_autoptr(Disk) disk = rig_disk(*state);
    guint32 values[3000];
    DiskPart parts[G_N_ELEMENTS(values)];
    guint8 wanted[G_N_ELEMENTS(values)];
    for (guint32 i = 0; i < G_N_ELEMENTS(values); i++) {
        values[i] = i * i;
        parts[i] = (DiskPart){&values[i], sizeof values[i]};
        wanted[i] = TRUE;
    }
    Digest version = rig_version(1);
    DiskWriter *writer = disk_writer_new(disk, &version, DISK_COLUMNS);
    disk_writer_add(writer, (DiskKey){1, 2}, parts, G_N_ELEMENTS(parts));
    assert_true(disk_writer_finish(writer, &(guint64){0}, NULL));

    g_autoptr(DiskEntry) entry =
        disk_find(disk, &version, (DiskKey){1, 2}, wanted, G_N_ELEMENTS(parts));
    for (guint32 i = 0; i < G_N_ELEMENTS(values); i++) {
        guint32 value = 0;
        assert_true(disk_entry_read(entry, i, (guint8 *)&value));
        assert_int_equal(value, i * i);
    }
}

static void assert_habits(const char *directory, const char *expected)
{
    g_autoptr(Disk) disk = rig_disk(directory);
    g_autofree char *text = disk_read_habits(disk);
    assert_int_equal(g_strcmp0(text, expected), 0);
}

static void habits_are_replaced_as_a_whole(void **state)
{
    g_autoptr(Disk) disk = rig_disk(*state);
    assert_habits(*state, NULL);
    rig_write_habits(disk, "a long first text\n");
    rig_write_habits(disk, "px\n");
    assert_habits(*state, "px\n");
    g_autofree char *too_long = g_strnfill(DISK_MAX_HABITS + 1, 'x');
    rig_write_habits(disk, too_long);
    assert_habits(*state, "px\n");
    rig_write_habits(disk, too_long + 1);
    assert_habits(*state, too_long + 1);
    assert_int_equal(rig_count_files(*state), 1);

    g_autofree char *root = rig_root(*state);
    assert_int_equal(chmod(root, 0777), 0);
    assert_habits(*state, NULL);
}

static void habits_that_were_left_half_written_are_cleared(void **state)
{
    g_autoptr(Disk) disk = rig_disk(*state);
    rig_write_habits(disk, "px");
    g_autofree char *root = rig_root(*state);
    g_autofree char *temporary = g_build_filename(root, "habits.tmp", NULL);
    assert_true(g_file_set_contents_full(temporary, "p", 1, 0, 0600, NULL));
    assert_habits(*state, "px");
    rig_age(temporary, 3600);
    rig_write_habits(disk, "py");
    assert_habits(*state, "py");
    assert_int_equal(rig_count_files(*state), 1);
}

static void segments_of_version_1_are_still_read(void **state)
{
    g_autofree char *directory = rig_version_path(*state, 1);
    assert_int_equal(g_mkdir_with_parents(directory, 0700), 0);
    g_autoptr(GPtrArray) stored = rig_files(g_getenv("STORED_SEGMENTS"));
    for (guint i = 0; i < stored->len; i++) {
        g_autofree char *name = g_path_get_basename(stored->pdata[i]);
        g_autofree char *path = g_build_filename(directory, name, NULL);
        g_autofree char *bytes = NULL;
        gsize length = 0;
        assert_true(g_file_get_contents(stored->pdata[i], &bytes, &length, NULL));
        assert_true(g_file_set_contents_full(path, bytes, (gssize)length, 0, 0600, NULL));
    }
    g_autoptr(Disk) disk = rig_disk(*state);
    assert_int_equal(rig_read(disk, rig_columns(1, 3, 0x805, 260)), 3);
    assert_int_equal(rig_read(disk, rig_index(1, 3, 20)), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(entries_outlive_their_daemon),
        RIG_TEST(only_what_was_written_is_found),
        RIG_TEST(an_empty_part_is_not_an_absent_one),
        RIG_TEST(entries_may_come_in_any_order),
        RIG_TEST(reading_and_empty_writers_create_nothing),
        RIG_TEST(a_part_is_stored_once),
        RIG_TEST(daemons_that_write_the_same_at_once_leave_one_copy),
        RIG_TEST(many_small_flushes_leave_few_files),
        RIG_TEST(many_versions_need_few_descriptors_and_no_memory),
        RIG_TEST(an_entry_may_have_more_parts_than_one_write_takes),
        RIG_TEST(habits_are_replaced_as_a_whole),
        RIG_TEST(habits_that_were_left_half_written_are_cleared),
        RIG_TEST(segments_of_version_1_are_still_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
