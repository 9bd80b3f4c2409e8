/* Damage, unsafe directories and failed writes cost the disk cache misses, never a wrong byte. */
#include <glib/gstdio.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "rig.h"

#define MAGIC_LENGTH 8

static GByteArray *load(const char *path)
{
    char *bytes = NULL;
    gsize length = 0;
    assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    return g_byte_array_new_take((guint8 *)bytes, length);
}

static void store(const char *path, const guint8 *bytes, gsize length)
{
    g_autofree char *directory = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(directory, 0700), 0);
    g_remove(path);
    assert_true(g_file_set_contents_full(path, (const char *)bytes, (gssize)length, 0, 0600, NULL));
}

static guint read_anew(const char *directory, Batch batch)
{
    g_autoptr(Disk) disk = rig_disk(directory);
    return rig_read(disk, batch);
}

static char *write_segment(const char *directory, Batch batch)
{
    g_autoptr(Disk) disk = rig_disk(directory);
    rig_write(disk, batch);
    return rig_only_file(directory, batch.version);
}

static void assert_write_fails(const char *directory, Batch batch, const char *cause)
{
    g_autoptr(Disk) disk = rig_disk(directory);
    Digest version = rig_version(batch.version);
    DiskWriter *writer = disk_writer_new(disk, &version, batch.kind);
    rig_add(writer, batch);
    guint64 written = 0;
    g_autoptr(GError) error = NULL;
    assert_false(disk_writer_finish(writer, &written, &error));
    assert_int_equal(written, 0);
    assert_int_equal(disk_capacity(disk), 0);
    assert_non_null(strstr(error->message, directory));
    assert_non_null(strstr(error->message, cause));
}

static void every_flipped_byte_is_caught_and_the_segment_removed(void **state)
{
    const Batch batches[] = {rig_columns(1, 2, 0x5, 9), rig_index(2, 2, 9)};
    for (guint b = 0; b < G_N_ELEMENTS(batches); b++) {
        g_autofree char *path = write_segment(*state, batches[b]);
        g_autoptr(GByteArray) bytes = load(path);
        for (guint i = 0; i < bytes->len; i++) {
            bytes->data[i] ^= 1 << i % 8;
            store(path, bytes->data, bytes->len);
            bytes->data[i] ^= 1 << i % 8;
            assert_in_range(read_anew(*state, batches[b]), 0, 1);
            assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
        }
    }
}

static void a_segment_cut_anywhere_is_a_miss_and_is_removed(void **state)
{
    Batch batch = rig_columns(1, 2, 0x5, 9);
    g_autofree char *path = write_segment(*state, batch);
    g_autoptr(GByteArray) bytes = load(path);
    for (guint length = 0; length < bytes->len; length++) {
        store(path, bytes->data, length);
        assert_int_equal(read_anew(*state, batch), 0);
        assert_false(g_file_test(path, G_FILE_TEST_EXISTS));
    }
}

static void what_was_damaged_is_written_anew(void **state)
{
    Batch batch = rig_columns(1, 4, 0x3, 1000);
    g_autofree char *path = write_segment(*state, batch);
    g_autoptr(Disk) disk = rig_disk(*state);
    assert_int_equal(rig_read(disk, batch), 4);
    assert_int_equal(truncate(path, 3000), 0);
    assert_int_equal(rig_read(disk, batch), 1);
    assert_true(rig_write(disk, batch) > 8000);
    assert_int_equal(rig_read(disk, batch), 4);
}

static void a_segment_that_cannot_be_opened_is_replaced(void **state)
{
    Batch batch = rig_columns(1, 4, 0x3, 1000);
    g_autofree char *path = write_segment(*state, batch);
    assert_int_equal(chmod(path, 0666), 0);
    assert_int_equal(read_anew(*state, batch), 0);
    g_free(write_segment(*state, batch));
    assert_int_equal(read_anew(*state, batch), 4);
}

static void a_segment_of_another_version_does_not_pass(void **state)
{
    g_autofree char *path = write_segment(*state, rig_columns(1, 2, 0x3, 40));
    g_autofree char *other = write_segment(*state, rig_columns(2, 2, 0x3, 40));
    assert_int_equal(g_rename(other, path), 0);
    assert_int_equal(read_anew(*state, rig_columns(1, 2, 0x3, 40)), 0);
}

static void a_sound_entry_at_the_position_of_another_does_not_pass(void **state)
{
    Batch batch = rig_columns(1, 2, 0x1, 40);
    g_autofree char *path = write_segment(*state, batch);
    g_autoptr(GByteArray) bytes = load(path);
    const gsize entry_length = 8 + 16 + 40;
    guint8 *entries = bytes->data + MAGIC_LENGTH;
    memcpy(entries, entries + entry_length, entry_length);
    store(path, bytes->data, bytes->len);
    batch.end = 1;
    assert_int_equal(read_anew(*state, batch), 0);
}

static void the_cache_may_be_deleted_while_in_use(void **state)
{
    g_autofree char *directory = g_build_filename(*state, "cache", NULL);
    g_autoptr(Disk) disk = rig_disk(directory);
    Batch batch = rig_columns(1, 4, 0x3, 100);
    rig_write(disk, batch);
    Digest version = rig_version(1);
    assert_true(disk_has_content(disk, &version, batch.content));
    DiskWriter *writer = disk_writer_new(disk, &version, DISK_INDEX);
    rig_add(writer, rig_index(1, 4, 10));

    rig_remove_tree(directory);
    assert_int_equal(rig_read(disk, batch), 0);
    guint64 written = 0;
    assert_true(disk_writer_finish(writer, &written, NULL));
    assert_int_equal(written, 0);
    rig_write(disk, batch);
    assert_int_equal(rig_read(disk, batch), 4);
}

static void files_are_private_whatever_the_umask(void **state)
{
    mode_t previous = umask(0);
    g_autofree char *file = write_segment(*state, rig_index(1, 1, 1));
    umask(previous);
    g_autofree char *root = rig_root(*state);
    g_autofree char *version = rig_version_path(*state, 1);
    const char *paths[] = {file, version, root};
    for (guint i = 0; i < G_N_ELEMENTS(paths); i++) {
        struct stat info;
        assert_int_equal(stat(paths[i], &info), 0);
        assert_int_equal(info.st_mode & 07777, i == 0 ? 0600 : 0700);
    }
}

static void directories_that_others_control_are_refused(void **state)
{
    Batch batch = rig_index(1, 2, 10);
    g_autofree char *file = write_segment(*state, batch);
    g_autofree char *root = rig_root(*state);
    g_autofree char *version = rig_version_path(*state, 1);
    g_autofree char *moved = g_build_filename(*state, "moved", NULL);
    const char *paths[] = {root, version};
    for (guint i = 0; i < G_N_ELEMENTS(paths); i++) {
        assert_int_equal(chmod(paths[i], 0770), 0);
        assert_int_equal(read_anew(*state, batch), 0);
        assert_write_fails(*state, batch, "no other can write");
        assert_int_equal(chmod(paths[i], 0700), 0);

        assert_int_equal(g_rename(paths[i], moved), 0);
        assert_int_equal(symlink(moved, paths[i]), 0);
        assert_int_equal(read_anew(*state, batch), 0);
        assert_write_fails(*state, batch, "not a link");
        assert_int_equal(unlink(paths[i]), 0);
        assert_int_equal(g_rename(moved, paths[i]), 0);

        if (geteuid() == 0) { /* only root can give a directory away */
            assert_int_equal(chown(paths[i], 12345, 12345), 0);
            assert_int_equal(read_anew(*state, batch), 0);
            assert_write_fails(*state, batch, "this user owns");
            assert_int_equal(chown(paths[i], 0, 0), 0);
        }
        assert_int_equal(read_anew(*state, batch), 2);
    }
}

static void a_failed_write_is_reported_and_leaves_nothing(void **state)
{
    struct rlimit previous;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &previous), 0);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIB, previous.rlim_max}), 0);
    assert_write_fails(*state, rig_columns(1, 3, 0x1, 400 * KIB), g_strerror(EFBIG));
    rig_pretend((RigMachine){.network = TRUE});
    assert_write_fails(*state, rig_columns(1, 9, 0x1, 400 * KIB), g_strerror(EFBIG));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &previous), 0);
    assert_int_equal(rig_count_files(*state), 0);
}

static void a_segment_has_no_name_until_it_is_whole(void **state)
{
    g_autoptr(Disk) disk = rig_disk(*state);
    Digest version = rig_version(1);
    DiskWriter *writer = disk_writer_new(disk, &version, DISK_COLUMNS);
    rig_add(writer, rig_columns(1, 3, 0x1, 500 * KIB));
    assert_int_equal(rig_count_files(*state), 0);
    assert_true(disk_writer_finish(writer, &(guint64){0}, NULL));
    assert_int_equal(rig_count_files(*state), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(every_flipped_byte_is_caught_and_the_segment_removed),
        RIG_TEST(a_segment_cut_anywhere_is_a_miss_and_is_removed),
        RIG_TEST(what_was_damaged_is_written_anew),
        RIG_TEST(a_segment_that_cannot_be_opened_is_replaced),
        RIG_TEST(a_segment_of_another_version_does_not_pass),
        RIG_TEST(a_sound_entry_at_the_position_of_another_does_not_pass),
        RIG_TEST(the_cache_may_be_deleted_while_in_use),
        RIG_TEST(files_are_private_whatever_the_umask),
        RIG_TEST(directories_that_others_control_are_refused),
        RIG_TEST(a_failed_write_is_reported_and_leaves_nothing),
        RIG_TEST(a_segment_has_no_name_until_it_is_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
