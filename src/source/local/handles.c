/* Reads from one version of a local file, through descriptors that are shared and few. */
#include "source/local/handles.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "source/backend.h"
#include "source/local/resolver.h"

/* The longest step of the kernel's clock for timestamps, at HZ=100. */
#define JIFFY_US (10 * G_TIME_SPAN_MILLISECOND)

struct Handle {
    int descriptor;
    char *path; /* canonical */
    Digest version;

    guint references; /* its users, and the cache while it is in there */
    gint64 used_at;   /* monotonic */
};

struct Handles {
    OwnMounts *own_mounts;

    GMutex lock; /* guards kept, and the references and used_at of every handle */
    GQueue kept; /* Handle, the last used first; few enough to search */
};

static gboolean fail_stale(GError **error)
{
    return source_refuse(error, ESTALE, "the file has changed or is gone");
}

static gboolean check_version(const char *path, const struct statx *status, const Digest *expected,
                              GError **error)
{
    Digest version = resolver_version(path, status);
    return digest_equal(&version, expected) || fail_stale(error);
}

/* How long a write could still get this ctime. Whole seconds, as on Lustre, show as 0 ns. A ctime
 * from a server whose clock runs ahead costs one tick, not the difference. */
static gint64 rest_of_tick(struct statx_timestamp ctime)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    gint64 tick = JIFFY_US + (ctime.tv_nsec == 0 ? G_TIME_SPAN_SECOND : 0);
    if (ctime.tv_sec < now.tv_sec - 2)
        return 0;
    if (ctime.tv_sec > now.tv_sec)
        return tick + JIFFY_US;
    gint64 age =
        (now.tv_sec - ctime.tv_sec) * G_TIME_SPAN_SECOND + (now.tv_nsec - ctime.tv_nsec) / 1000;
    return age >= tick ? 0 : MIN(tick - age, tick) + JIFFY_US;
}

/* Waits until the bytes can no longer change without changing the version. */
static gboolean await_quiet(int descriptor, const struct statx *status, Cancel *cancel,
                            GError **error)
{
    for (gint64 left = rest_of_tick(status->stx_ctime); left > 0; left -= CANCEL_POLL_US) {
        if (cancel_is_requested(cancel))
            return source_fail(error, EINTR);
        g_usleep((gulong)MIN(left, CANCEL_POLL_US));
    }
    /* A write() stamps the file first and copies afterwards, for as long as that takes. On ext4,
     * btrfs and tmpfs a read does not wait for it, but this seek does. */
    (void)lseek(descriptor, 0, SEEK_DATA);
    return TRUE;
}

static void handle_free(gpointer data)
{
    Handle *handle = data;
    close(handle->descriptor);
    g_free(handle->path);
    g_free(handle);
}

/* The version is checked before the open as well, so that no device is ever opened. */
static int open_version(Resolver *resolver, const char *path, const Digest *version, GError **error)
{
    g_autoptr(GError) cause = NULL;
    int descriptor = -1;
    if (resolver_follow(resolver, path, &cause) &&
        check_version(resolver->path->str, &resolver->status, version, &cause))
        descriptor = resolver_open(resolver, O_RDONLY, &cause);
    if (descriptor >= 0)
        return descriptor;

    if (cause->code == ENOENT || cause->code == ENOTDIR || cause->code == ELOOP)
        fail_stale(error);
    else
        g_propagate_error(error, g_steal_pointer(&cause));
    return -1;
}

static Handle *handle_open(OwnMounts *own_mounts, const char *path, const Digest *version,
                           Cancel *cancel, GError **error)
{
    g_auto(Resolver) resolver = RESOLVER_INIT(own_mounts);
    int descriptor = open_version(&resolver, path, version, error);
    if (descriptor < 0)
        return NULL;
    if (!check_version(resolver.path->str, &resolver.status, version, error) ||
        !await_quiet(descriptor, &resolver.status, cancel, error)) {
        close(descriptor);
        return NULL;
    }
    Handle *handle = g_new(Handle, 1);
    *handle = (Handle){
        .descriptor = descriptor,
        .path = g_strdup(resolver.path->str),
        .version = *version,
        .references = 1,
    };
    return handle;
}

static gboolean read_exactly(int descriptor, guint64 position, gsize length, guint8 *bytes,
                             GError **error)
{
    for (gsize done = 0; done < length;) {
        gssize count = TEMP_FAILURE_RETRY(
            pread(descriptor, bytes + done, length - done, (off_t)(position + done)));
        if (count < 0)
            return source_fail(error, errno);
        if (count == 0)
            return source_refuse(error, EIO, "the file ends before byte %" G_GUINT64_FORMAT,
                                 position + length);
        done += (gsize)count;
    }
    return TRUE;
}

gboolean handle_read(const Handle *handle, guint64 position, gsize length, guint8 *bytes,
                     GError **error)
{
    g_autoptr(GError) cause = NULL;
    gboolean complete = read_exactly(handle->descriptor, position, length, bytes, &cause);

    /* A change explains a failed read too. */
    struct statx status;
    if (!resolver_examine(handle->descriptor, &status, error) ||
        !check_version(handle->path, &status, &handle->version, error))
        return FALSE;
    if (!complete)
        g_propagate_error(error, g_steal_pointer(&cause));
    return complete;
}

void handle_advise(const Handle *handle, guint64 position, gsize length)
{
    /* A length of 0 would mean the whole rest of the file. */
    if (length > 0)
        (void)posix_fadvise(handle->descriptor, (off_t)position, (off_t)length,
                            POSIX_FADV_WILLNEED);
}

Handles *handles_new(OwnMounts *own_mounts)
{
    Handles *handles = g_new0(Handles, 1);
    handles->own_mounts = own_mounts;
    g_mutex_init(&handles->lock);
    return handles;
}

void handles_free(Handles *handles)
{
    g_queue_clear_full(&handles->kept, handle_free);
    g_mutex_clear(&handles->lock);
    g_free(handles);
}

/* Under the lock. Closing may block, so it is left to unlock_and_close(). */
static void drop(Handle *handle, GSList **unused)
{
    if (--handle->references == 0)
        *unused = g_slist_prepend(*unused, handle);
}

static void unlock_and_close(Handles *handles, GSList *unused)
{
    g_mutex_unlock(&handles->lock);
    g_slist_free_full(unused, handle_free);
}

/* Under the lock. */
static Handle *take_kept(Handles *handles, const Digest *version)
{
    for (GList *link = handles->kept.head; link; link = link->next) {
        Handle *handle = link->data;
        if (!digest_equal(&handle->version, version))
            continue;
        g_queue_unlink(&handles->kept, link);
        g_queue_push_head_link(&handles->kept, link);
        handle->references++;
        handle->used_at = g_get_monotonic_time();
        return handle;
    }
    return NULL;
}

Handle *handles_acquire(Handles *handles, const char *path, const Digest *version, Cancel *cancel,
                        GError **error)
{
    g_mutex_lock(&handles->lock);
    Handle *handle = take_kept(handles, version);
    g_mutex_unlock(&handles->lock);
    if (handle)
        return handle;

    Handle *opened = handle_open(handles->own_mounts, path, version, cancel, error);
    if (!opened)
        return NULL;

    GSList *unused = NULL;
    g_mutex_lock(&handles->lock);
    g_queue_push_tail(&handles->kept, opened);
    handle = take_kept(handles, version);
    /* Ours is still the last if another thread was quicker. */
    if (handle != opened || handles->kept.length > HANDLES_KEPT)
        drop(g_queue_pop_tail(&handles->kept), &unused);
    unlock_and_close(handles, unused);
    return handle;
}

void handles_release(Handles *handles, Handle *handle, gboolean keep)
{
    GSList *unused = NULL;
    g_mutex_lock(&handles->lock);
    if (!keep && g_queue_remove(&handles->kept, handle))
        handle->references--;
    drop(handle, &unused);
    unlock_and_close(handles, unused);
}

void handles_tidy(Handles *handles)
{
    gint64 limit = g_get_monotonic_time() - HANDLES_IDLE_US;
    GSList *unused = NULL;
    g_mutex_lock(&handles->lock);
    for (GList *link = handles->kept.head, *next; link; link = next) {
        Handle *handle = link->data;
        next = link->next;
        if (handle->references == 1 && handle->used_at <= limit) {
            g_queue_delete_link(&handles->kept, link);
            drop(handle, &unused);
        }
    }
    unlock_and_close(handles, unused);
}
