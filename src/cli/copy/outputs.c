/* Hidden names stand in for O_TMPFILE, which network filesystems lack. */
#include "cli/copy/outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/status.h"

#define HIDDEN_NAME ".hipofs-XXXXXX"

struct Outputs {
    char *directory;
    gboolean overwrite;
    guint most_open;     /* further files are opened for each write */
    GHashTable *sources; /* the identity_of() each */

    GMutex lock;            /* guards the rest; held while a hidden name is made */
    GHashTable *unfinished; /* hidden names, which their outputs own */
    gboolean is_abandoned;
};

struct Output {
    Outputs *outputs;
    char *name;
    char *hidden;
    int descriptor; /* or -1 */
};

Outputs *outputs_new(const char *directory, gboolean overwrite)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    Outputs *outputs = g_new(Outputs, 1);
    *outputs = (Outputs){g_strdup(directory), overwrite, MIN(limit.rlim_cur / 4, G_MAXUINT),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                         .unfinished = g_hash_table_new(NULL, NULL)};
    g_mutex_init(&outputs->lock);
    return outputs;
}

void outputs_free(Outputs *outputs)
{
    g_mutex_clear(&outputs->lock);
    g_hash_table_unref(outputs->unfinished);
    g_hash_table_unref(outputs->sources);
    g_free(outputs->directory);
    g_free(outputs);
}

void outputs_abandon(Outputs *outputs)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outputs->lock);
    outputs->is_abandoned = TRUE;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, outputs->unfinished);
    for (gpointer hidden; g_hash_table_iter_next(&iterator, &hidden, NULL);)
        unlink(hidden);
}

static gboolean fail(GError **error, const char *name, int cause)
{
    if (cause == EEXIST)
        return status_fail(error, STATUS_OUTPUT, "%s exists; add --overwrite to replace it", name);
    return status_fail(error, STATUS_OUTPUT, "cannot write %s: %s", name, g_strerror(cause));
}

/* The same for all names of a local file; NULL for any other. */
static char *identity_of(const char *name)
{
    struct stat status;
    return stat(name, &status) == 0
               ? g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino)
               : NULL;
}

void outputs_protect(Outputs *outputs, const char *source)
{
    char *identity = identity_of(source);
    if (identity)
        g_hash_table_add(outputs->sources, identity);
}

static gboolean check_no_source(const Outputs *outputs, const char *name, GError **error)
{
    g_autofree char *identity = identity_of(name);
    return !identity || !g_hash_table_contains(outputs->sources, identity) ||
           status_fail(error, STATUS_OUTPUT, "%s is a source, which hipofs never replaces", name);
}

/* lstat() does not get as far as a long name while a directory above it is missing. */
static gboolean check_names(const char *path, GError **error)
{
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++)
        if (strlen(*name) > NAME_MAX)
            return status_fail(error, STATUS_OUTPUT,
                               "%s: a name on a disk may have %d bytes, and this has %zu; shorten "
                               "it, or write each file with 'hipofs --cat SOURCE PATH > FILE'",
                               *name, NAME_MAX, strlen(*name));
    return TRUE;
}

gboolean outputs_check(const Outputs *outputs, const char *path, GError **error)
{
    if (!check_names(path, error))
        return FALSE;
    g_autofree char *name = g_build_filename(outputs->directory, path, NULL);
    struct stat status;
    if (lstat(name, &status) != 0)
        return errno == ENOENT || fail(error, name, errno);
    if (S_ISDIR(status.st_mode))
        return fail(error, name, EISDIR);
    return check_no_source(outputs, name, error) &&
           (outputs->overwrite || fail(error, name, EEXIST));
}

/* Returns 0, or an errno value. */
static int create_hidden(Output *output)
{
    Outputs *outputs = output->outputs;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outputs->lock);
    if (outputs->is_abandoned)
        return EINTR;
    int descriptor = g_mkstemp_full(output->hidden, O_RDWR | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    g_hash_table_add(outputs->unfinished, output->hidden);
    if (g_hash_table_size(outputs->unfinished) <= outputs->most_open)
        output->descriptor = descriptor;
    else
        close(descriptor);
    return 0;
}

Output *output_new(Outputs *outputs, const char *path, GError **error)
{
    char *name = g_build_filename(outputs->directory, path, NULL);
    g_autofree char *parent = g_path_get_dirname(name);
    Output *output = g_new(Output, 1);
    *output = (Output){outputs, name, g_build_filename(parent, HIDDEN_NAME, NULL), -1};
    int cause = g_mkdir_with_parents(parent, 0777) == 0 ? create_hidden(output) : errno;
    if (cause == 0)
        return output;
    fail(error, name, cause);
    output_free(output);
    return NULL;
}

void output_free(Output *output)
{
    Outputs *outputs = output->outputs;
    if (output->descriptor >= 0)
        close(output->descriptor);
    g_mutex_lock(&outputs->lock);
    if (g_hash_table_remove(outputs->unfinished, output->hidden))
        unlink(output->hidden);
    g_mutex_unlock(&outputs->lock);
    g_free(output->hidden);
    g_free(output->name);
    g_free(output);
}

/* Returns 0, or an errno value. */
static int move_all(int descriptor, gboolean writes, guint64 position, gsize length, guint8 *bytes)
{
    for (gsize done = 0; done < length;) {
        off_t at = (off_t)(position + done);
        gssize moved = writes ? pwrite(descriptor, bytes + done, length - done, at)
                              : pread(descriptor, bytes + done, length - done, at);
        if (moved == 0 || (moved < 0 && errno != EINTR))
            return moved ? errno : EIO;
        done += MAX(moved, 0);
    }
    return 0;
}

static gboolean move(const Output *output, gboolean writes, guint64 position, gsize length,
                     guint8 *bytes, GError **error)
{
    gboolean is_open = output->descriptor >= 0;
    int descriptor =
        is_open ? output->descriptor : open(output->hidden, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (descriptor < 0)
        return fail(error, output->name, errno);
    int cause = move_all(descriptor, writes, position, length, bytes);
    if (!is_open && close(descriptor) != 0 && cause == 0)
        cause = errno;
    return cause == 0 || fail(error, output->name, cause);
}

gboolean output_write(const Output *output, guint64 position, gsize length, const guint8 *bytes,
                      GError **error)
{
    return move(output, TRUE, position, length, (guint8 *)bytes, error);
}

gboolean output_read(const Output *output, guint64 position, gsize length, guint8 *bytes,
                     GError **error)
{
    return move(output, FALSE, position, length, bytes, error);
}

/* NFS and Lustre know no RENAME_NOREPLACE. */
static int rename_unless_taken(const char *from, const char *to)
{
    struct stat status;
    if (renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0)
        return 0;
    if (errno != EINVAL && errno != ENOSYS)
        return -1;
    if (lstat(to, &status) != 0)
        return rename(from, to);
    errno = EEXIST;
    return -1;
}

gboolean output_publish(Output *output, GError **error)
{
    Outputs *outputs = output->outputs;
    /* A path such as new/../run.hipo has led nowhere until its directories were made. */
    if (!check_no_source(outputs, output->name, error))
        return FALSE;
    int descriptor = output->descriptor;
    output->descriptor = -1;
    /* A network filesystem may tell only now that the disk is full. */
    if ((descriptor >= 0 && close(descriptor) != 0) ||
        (outputs->overwrite ? rename : rename_unless_taken)(output->hidden, output->name) != 0)
        return fail(error, output->name, errno);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&outputs->lock);
    g_hash_table_remove(outputs->unfinished, output->hidden);
    return TRUE;
}
