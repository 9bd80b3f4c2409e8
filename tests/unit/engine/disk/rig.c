/* The scratch cache of the disk cache's tests. */
#include "rig.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glib/gstdio.h>
#include <linux/magic.h>
#include <sys/vfs.h>

static RigMachine machine;

void rig_pretend(RigMachine pretended)
{
    machine = pretended;
}

static gboolean is_below(const char *path, const char *directory)
{
    return directory && g_str_has_prefix(path, directory);
}

/* The linker sends calls of statfs() and openat() here. */
int __real_statfs64(const char *path, struct statfs *info);
int __wrap_statfs64(const char *path, struct statfs *info);
int __real_openat64(int parent, const char *name, int flags, ...);
int __wrap_openat64(int parent, const char *name, int flags, ...);

int __wrap_statfs64(const char *path, struct statfs *info)
{
    int result = __real_statfs64(path, info);
    info->f_type = machine.network ? NFS_SUPER_MAGIC : EXT4_SUPER_MAGIC;
    if (is_below(path, machine.local))
        info->f_type = EXT4_SUPER_MAGIC;
    if (is_below(path, machine.tmpfs))
        info->f_type = TMPFS_MAGIC;
    guint64 taken = machine.taken + (machine.local ? rig_bytes(machine.local) : 0);
    info->f_frsize = 1;
    info->f_blocks = machine.size ? machine.size : 1024 * GIB;
    info->f_bavail = info->f_blocks - MIN(taken, info->f_blocks);
    return result;
}

int __wrap_openat64(int parent, const char *name, int flags, ...)
{
    gboolean unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    if (unnamed && machine.network) {
        errno = EOPNOTSUPP;
        return -1;
    }
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = unnamed || (flags & O_CREAT) ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return __real_openat64(parent, name, flags, mode);
}

int rig_setup(void **state)
{
    rig_pretend((RigMachine){0});
    *state = g_dir_make_tmp("hipofs-disk-XXXXXX", NULL);
    return *state ? 0 : -1;
}

static int remove_one(const char *path, G_GNUC_UNUSED const struct stat *info,
                      G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *walk)
{
    return g_remove(path);
}

void rig_remove_tree(const char *path)
{
    assert_int_equal(nftw(path, remove_one, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int rig_teardown(void **state)
{
    rig_remove_tree(*state);
    g_free(*state);
    return 0;
}

Disk *rig_disk(const char *directory)
{
    return disk_new(directory, 1024 * MIB, MIB, 1);
}

Digest rig_version(guint number)
{
    return (Digest){.high = 0x0123456789abcdef, .low = number};
}

char *rig_root(const char *directory)
{
    return g_strdup_printf("%s/v1-%u", directory, (guint)geteuid());
}

char *rig_version_path(const char *directory, guint version)
{
    g_autofree char *root = rig_root(directory);
    Digest digest = rig_version(version);
    return g_build_filename(root, digest_text(&digest).text, NULL);
}

Batch rig_columns(guint version, guint32 records, guint mask, guint32 length)
{
    return (Batch){version,        DISK_COLUMNS, .content = 7,
                   .end = records, .mask = mask, .length = length};
}

Batch rig_index(guint version, guint32 records, guint32 length)
{
    return (Batch){version, DISK_INDEX, .content = 7, .end = records, .mask = 1, .length = length};
}

/* The stored segments hold these bytes, so this never changes. */
static guint8 *part_bytes(const Batch *batch, guint32 record, guint part)
{
    guint8 *bytes = g_malloc(batch->length + 1);
    guint32 state = batch->version * 7919 + batch->content * 104729 + record * 31 + part;
    for (guint32 i = 0; i < batch->length; i++) {
        state = state * 1664525 + 1013904223;
        bytes[i] = (guint8)(state >> 24);
    }
    return bytes;
}

void rig_add(DiskWriter *writer, Batch batch)
{
    for (guint32 record = batch.first; record < batch.end; record++) {
        DiskPart parts[PARTS] = {0};
        for (guint i = 0; i < PARTS; i++)
            if (batch.mask >> i & 1)
                parts[i] = (DiskPart){part_bytes(&batch, record, i), batch.length};
        disk_writer_add(writer, (DiskKey){batch.content, record}, parts,
                        batch.kind == DISK_INDEX ? 1 : PARTS);
        for (guint i = 0; i < PARTS; i++)
            g_free((void *)parts[i].bytes);
    }
}

guint64 rig_write(Disk *disk, Batch batch)
{
    Digest version = rig_version(batch.version);
    DiskWriter *writer = disk_writer_new(disk, &version, batch.kind);
    rig_add(writer, batch);
    guint64 written = 0;
    GError *error = NULL;
    gboolean finished = disk_writer_finish(writer, &written, &error);
    g_assert_no_error(error);
    g_assert_true(finished);
    return written;
}

static void check_part(const Batch *batch, guint32 record, guint part, DiskPart found)
{
    g_autofree guint8 *expected = part_bytes(batch, record, part);
    g_assert_cmpmem(found.bytes, (int)found.length, expected, (int)batch->length);
}

static gboolean read_record(Disk *disk, const Batch *batch, guint32 record)
{
    guint8 wanted[PARTS];
    for (guint i = 0; i < PARTS; i++)
        wanted[i] = batch->mask >> i & 1;
    Digest version = rig_version(batch->version);
    g_autoptr(DiskEntry) entry =
        disk_find(disk, &version, (DiskKey){batch->content, record}, wanted, PARTS);
    for (guint i = 0; entry && i < PARTS; i++) {
        if (!wanted[i])
            continue;
        guint32 length = disk_entry_length(entry, i);
        g_assert_cmpuint(length, ==, batch->length);
        g_autofree guint8 *bytes = g_malloc(length + 1);
        if (!disk_entry_read(entry, i, bytes))
            return FALSE;
        check_part(batch, record, i, (DiskPart){bytes, length});
    }
    return entry != NULL;
}

typedef struct {
    const Batch *batch;
    guint found;
} Count;

static void count_index(gpointer data, DiskKey key, DiskPart part)
{
    Count *count = data;
    const Batch *batch = count->batch;
    if (key.content != batch->content || key.record < batch->first || key.record >= batch->end)
        return;
    check_part(batch, key.record, 0, part);
    count->found++;
}

guint rig_read(Disk *disk, Batch batch)
{
    Count count = {.batch = &batch};
    Digest version = rig_version(batch.version);
    if (batch.kind == DISK_INDEX)
        disk_read_index(disk, &version, count_index, &count);
    else
        for (guint32 record = batch.first; record < batch.end; record++)
            count.found += read_record(disk, &batch, record);
    return count.found;
}

GPtrArray *rig_files(const char *directory)
{
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(pending, g_strdup(directory));
    for (guint i = 0; i < pending->len; i++) {
        g_autoptr(GDir) dir = g_dir_open(pending->pdata[i], 0, NULL);
        for (const char *name; dir && (name = g_dir_read_name(dir));) {
            char *path = g_build_filename(pending->pdata[i], name, NULL);
            g_ptr_array_add(g_file_test(path, G_FILE_TEST_IS_DIR) ? pending : files, path);
        }
    }
    return files;
}

guint rig_count_files(const char *directory)
{
    g_autoptr(GPtrArray) files = rig_files(directory);
    return files->len;
}

guint64 rig_bytes(const char *directory)
{
    g_autoptr(GPtrArray) files = rig_files(directory);
    guint64 bytes = 0;
    for (guint i = 0; i < files->len; i++) {
        struct stat info;
        assert_int_equal(stat(files->pdata[i], &info), 0);
        bytes += (guint64)info.st_size;
    }
    return bytes;
}

char *rig_only_file(const char *directory, guint version)
{
    g_autofree char *path = rig_version_path(directory, version);
    g_autoptr(GPtrArray) files = rig_files(path);
    assert_int_equal(files->len, 1);
    return g_strdup(files->pdata[0]);
}

void rig_age(const char *path, int seconds)
{
    struct timespec then = {.tv_sec = time(NULL) - seconds};
    assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
}

static char *replace(gpointer text, G_GNUC_UNUSED const char *stored)
{
    return g_strdup(text);
}

void rig_write_habits(Disk *disk, const char *text)
{
    disk_update_habits(disk, replace, (gpointer)text);
}
