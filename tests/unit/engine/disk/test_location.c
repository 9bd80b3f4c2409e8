/* Where the disk cache goes by default, and how much of a disk it takes. */
#include <glib/gstdio.h>
#include <string.h>

#include "engine/disk/location.h"
#include "rig.h"

static char *make_directory(const char *parent, const char *name)
{
    char *path = g_build_filename(parent, name, NULL);
    assert_int_equal(g_mkdir(path, 0700), 0);
    return path;
}

/* GLib reads XDG_CACHE_HOME once, so this is the only test of the default directory. */
static void a_home_on_a_network_takes_no_columns(void **state)
{
    g_autofree char *home = make_directory(*state, "home");
    g_autofree char *tmpdir = make_directory(*state, "tmp");
    g_setenv("XDG_CACHE_HOME", home, TRUE);
    g_setenv("TMPDIR", tmpdir, TRUE);

    rig_pretend((RigMachine){.network = TRUE});
    g_autoptr(Disk) diskless = rig_disk(NULL);
    g_autoptr(Disk) named = rig_disk(home);
    assert_false(disk_takes(diskless, DISK_COLUMNS));
    assert_int_equal(disk_capacity(diskless), 0);
    assert_true(disk_takes(named, DISK_COLUMNS));
    assert_int_equal(rig_write(diskless, rig_columns(1, 2, 1, 10)), 0);
    guint64 at_home = rig_write(diskless, rig_index(1, 2, 10));
    assert_true(at_home > 0);

    rig_pretend((RigMachine){.network = TRUE, .local = tmpdir});
    g_autoptr(Disk) split = rig_disk(NULL);
    guint64 columns = rig_write(split, rig_columns(1, 2, 1, 10));
    at_home += rig_write(split, rig_index(2, 2, 10));
    assert_int_equal(rig_read(split, rig_columns(1, 2, 1, 10)), 2);
    assert_int_equal(rig_read(split, rig_index(1, 2, 10)), 2);
    assert_int_equal(rig_bytes(home), at_home);
    assert_int_equal(rig_bytes(tmpdir), columns);

    rig_pretend((RigMachine){0});
    g_autoptr(Disk) local = rig_disk(NULL);
    at_home += rig_write(local, rig_columns(1, 2, 1, 10));
    assert_int_equal(rig_bytes(home), at_home);
    assert_int_equal(rig_bytes(tmpdir), columns);
    g_unsetenv("TMPDIR");
}

static void assert_local_root_is_in(const char *tmpdir, const char *expected)
{
    g_autofree char *root = disk_location_local_root(tmpdir);
    g_autofree char *parent = root ? g_path_get_dirname(root) : NULL;
    assert_int_equal(g_strcmp0(parent, expected), 0);
}

static void columns_go_to_the_first_temporary_directory_on_a_local_disk(void **state)
{
    const char *fallback = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : NULL;
    g_autofree char *missing = g_build_filename(*state, "missing", NULL);
    assert_local_root_is_in(*state, *state);
    assert_local_root_is_in(NULL, fallback);
    assert_local_root_is_in(".", fallback);
    assert_local_root_is_in(missing, fallback);
    rig_pretend((RigMachine){.tmpfs = *state});
    assert_local_root_is_in(*state, fallback);
    rig_pretend((RigMachine){.network = TRUE, .tmpfs = *state});
    assert_local_root_is_in(*state, NULL);
}

static void assert_default_limit(const char *directory, guint64 size, guint64 taken, guint64 limit,
                                 guint64 capacity)
{
    rig_pretend((RigMachine){.size = size * GIB, .taken = taken * GIB});
    g_autoptr(Disk) disk = disk_new(directory, 0, MIB, 1);
    assert_int_equal(disk_limit(disk), limit * GIB);
    assert_int_equal(disk_capacity(disk), capacity * GIB);
}

static void the_default_limit_is_a_tenth_of_the_free_space_and_at_least_2_gib(void **state)
{
    assert_default_limit(*state, 1000, 500, 50, 50);
    assert_default_limit(*state, 100, 90, 2, 2);
    assert_default_limit(*state, 100, 94, 2, 1);
    assert_default_limit(*state, 100, 97, 2, 0);
}

static void the_last_twentieth_of_a_disk_stays_free(void **state)
{
    /* The rig counts only files that have a name. */
    rig_pretend(
        (RigMachine){.network = TRUE, .local = *state, .size = 100 * MIB, .taken = 94 * MIB});
    g_autoptr(Disk) disk = rig_disk(*state);
    for (guint version = 0; version < 10; version++) {
        Batch batch = rig_columns(version, 10, 0x1, 26 * KIB);
        rig_write(disk, batch);
        assert_int_equal(rig_read(disk, batch), 10);
        assert_true(rig_bytes(*state) <= MIB);
    }
    g_autoptr(Disk) later = rig_disk(*state);
    assert_in_range(disk_capacity(later), MIB, MIB + 32 * KIB);
}

static void a_disk_that_others_have_filled_is_reported_and_keeps_its_entries(void **state)
{
    g_autoptr(Disk) earlier = rig_disk(*state);
    rig_write(earlier, rig_columns(1, 2, 0x1, 100));
    rig_pretend((RigMachine){.size = 100 * MIB, .taken = 96 * MIB});
    g_autoptr(Disk) disk = rig_disk(*state);
    Digest version = rig_version(2);
    DiskWriter *writer = disk_writer_new(disk, &version, DISK_INDEX);
    rig_add(writer, rig_index(2, 2, 10));
    g_autoptr(GError) error = NULL;
    assert_false(disk_writer_finish(writer, &(guint64){0}, &error));
    assert_non_null(strstr(error->message, "twentieth"));
    rig_write_habits(disk, "px");
    assert_int_equal(rig_count_files(*state), 1);
    assert_int_equal(rig_read(disk, rig_columns(1, 2, 0x1, 100)), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_home_on_a_network_takes_no_columns),
        RIG_TEST(columns_go_to_the_first_temporary_directory_on_a_local_disk),
        RIG_TEST(the_default_limit_is_a_tenth_of_the_free_space_and_at_least_2_gib),
        RIG_TEST(the_last_twentieth_of_a_disk_stays_free),
        RIG_TEST(a_disk_that_others_have_filled_is_reported_and_keeps_its_entries),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
