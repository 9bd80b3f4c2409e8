/* Names the entries of a shared index, and gives them their readers.
 *
 * Hosts and containers reach a local file by different paths, so its path plays no part. An entry's
 * name leaves out the file's times too: after a chmod, the next --index replaces the entry that had
 * the old rights. The checksums are seeded with the whole version, so a stale entry fails them. */
#include "engine/file/shared_index.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "engine/disk/directory.h"
#include "engine/disk/single.h"
#include "engine/memory/block.h"
#include "source/local/audience.h"

typedef struct {
    Digest name;
    Digest version;
} Key;

/* Or NULL for a remote file. */
static const char *local_path(const File *file)
{
    return g_path_is_absolute(file->name) ? file->name : NULL;
}

static gboolean find_key(const File *file, Key *key)
{
    *key = (Key){.name = file->stat.identity, .version = file->id};
    if (!local_path(file))
        return TRUE;
    struct stat status;
    if (stat(local_path(file), &status) != 0 || (guint64)status.st_size != file->stat.size ||
        status.st_mtim.tv_sec != file->stat.modified.tv_sec ||
        status.st_mtim.tv_nsec != file->stat.modified.tv_nsec)
        return FALSE;

    const GArray *records = file->outline->records;
    key->name = file->dictionary->id;
    digest_add_number(&key->name, status.st_ino);
    digest_add(&key->name, records->data, records->len * sizeof(HipoRecordInfo));
    const gint64 numbers[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                              status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    key->version = key->name;
    digest_add(&key->version, numbers, sizeof numbers);
    return TRUE;
}

static char *entry_path(const char *directory, const Key *key)
{
    return g_strconcat(directory, "/", digest_text(&key->name).text, ".index", NULL);
}

void shared_index_read(const char *directory, const File *file, DiskIndexFunc found, gpointer data)
{
    Key key;
    if (!find_key(file, &key))
        return;
    g_autofree char *path = entry_path(directory, &key);
    g_auto(DiskFd) fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        disk_single_read(fd, &key.version, CONTENT_COUNTS, found, data);
}

/* What it makes is open to all, whatever the umask: the entries guard themselves. */
static gboolean make_directories(const char *directory)
{
    g_autoptr(GString) path = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(directory + 1, "/", -1);
    for (char **name = names; *name; name++) {
        g_string_append_printf(path, "/%s", *name);
        struct stat status;
        if (stat(path->str, &status) == 0)
            continue;
        if (mkdir(path->str, 0755) == 0 ? chmod(path->str, 0755) != 0 : errno != EEXIST)
            return FALSE;
    }
    return TRUE;
}

static gboolean fail(const char *directory, GError **error)
{
    int failure = errno;
    g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(failure),
                "cannot write to shared_index=%s: %s", directory, g_strerror(failure));
    return FALSE;
}

static gboolean fail_changed(GError **error)
{
    g_set_error_literal(error, SOURCE_ERROR, ESTALE, "it has changed while it was indexed");
    return FALSE;
}

/* The key and the readers were found by the path, which must still lead to what was counted. */
static gboolean check_unchanged(const File *file, Cancel *cancel, GError **error)
{
    SourceStat now;
    return !local_path(file) ||
           (source_stat(file->files->source, file->path, &now, cancel, error) &&
            (digest_equal(&now.version, &file->stat.version) || fail_changed(error)));
}

/* Takes over the descriptor. Sets errno if it fails. */
static gboolean fill(int fd, const File *file, const Key *key, const GPtrArray *records,
                     gboolean *is_private)
{
    gboolean filled = audience_copy(local_path(file), fd, is_private) &&
                      disk_single_write(fd, &key->version, CONTENT_COUNTS, records);
    return close(fd) == 0 && filled;
}

static gboolean write_entry(const char *directory, const File *file, const GPtrArray *records,
                            Cancel *cancel, GError **error)
{
    Key key;
    if (!find_key(file, &key))
        return fail_changed(error);
    g_autofree char *path = entry_path(directory, &key);
    g_autofree char *temporary = g_strconcat(path, ".XXXXXX", NULL);
    int fd =
        make_directories(directory) ? g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        return fail(directory, error);

    gboolean is_private = TRUE;
    gboolean written = (fill(fd, file, &key, records, &is_private) || fail(directory, error)) &&
                       check_unchanged(file, cancel, error) &&
                       (rename(temporary, path) == 0 || fail(directory, error));
    if (!written)
        unlink(temporary);
    else if (is_private)
        g_message("%s: only you can read its entry %s, as it is not certain that a whole group can "
                  "read the file",
                  file->name, path);
    return written;
}

gboolean shared_index_write(const char *directory, const File *file, const GPtrArray *records,
                            Cancel *cancel, GError **error)
{
    if (write_entry(directory, file, records, cancel, error))
        return TRUE;
    g_prefix_error(error, "%s: ", file->name);
    return FALSE;
}
