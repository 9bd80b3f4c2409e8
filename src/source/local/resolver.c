/* Path resolution through directory descriptors. */
#include "source/local/resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "source/backend.h"

/* The kernel's own limit. */
#define MAX_LINKS 40

/* O_DIRECTORY also sets off an automount, which O_PATH alone does not. */
#define DIRECTORY_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

void resolver_clear(Resolver *resolver)
{
    if (resolver->directory >= 0)
        close(resolver->directory);
    if (resolver->path)
        g_string_free(resolver->path, TRUE);
    g_free(resolver->name);
}

static gboolean examine_at(int directory, const char *name, int flags, struct statx *status,
                           GError **error)
{
    flags |= AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW;
    if (TEMP_FAILURE_RETRY(statx(directory, name, flags, STATX_BASIC_STATS, status)) != 0)
        return source_fail(error, errno);
    return TRUE;
}

gboolean resolver_examine(int descriptor, struct statx *status, GError **error)
{
    return examine_at(descriptor, "", AT_STATX_FORCE_SYNC, status, error);
}

static gboolean change_directory(Resolver *resolver, const char *name, GError **error)
{
    int directory = (int)TEMP_FAILURE_RETRY(openat(resolver->directory, name, DIRECTORY_FLAGS));
    if (directory < 0)
        return source_fail(error, errno);
    if (resolver->directory >= 0)
        close(resolver->directory);
    resolver->directory = directory;
    g_clear_pointer(&resolver->name, g_free);

    /* NFS trusts the names that it has cached until it sees their directory change. */
    return !resolver->refresh || resolver_examine(directory, &resolver->status, error);
}

gboolean resolver_enter(Resolver *resolver, GError **error)
{
    return !resolver->name || change_directory(resolver, resolver->name, error);
}

gboolean resolver_branch(Resolver *resolver, const Resolver *from, GError **error)
{
    resolver->directory = fcntl(from->directory, F_DUPFD_CLOEXEC, 0);
    if (resolver->directory < 0)
        return source_fail(error, errno);
    resolver->path = g_string_new(from->path->str);
    resolver->linked = from->linked;
    return TRUE;
}

static gboolean go_to_root(Resolver *resolver, GError **error)
{
    resolver->path = resolver->path ? g_string_assign(resolver->path, "/") : g_string_new("/");
    return change_directory(resolver, "/", error);
}

static void drop_last_name(Resolver *resolver)
{
    gsize slash = (gsize)(strrchr(resolver->path->str, '/') - resolver->path->str);
    g_string_truncate(resolver->path, MAX(slash, 1));
    g_clear_pointer(&resolver->name, g_free);
}

static gboolean fail_at_own_mount(GError **error)
{
    return source_refuse(error, ELOOP, "the path leads into a hipofs mountpoint");
}

/* Steps onto a name, and learns its type only. */
static gboolean step_onto(Resolver *resolver, const char *name, GError **error)
{
    if (resolver->path->len > 1)
        g_string_append_c(resolver->path, '/');
    g_string_append(resolver->path, name);
    resolver->name = g_strdup(name);

    if (own_mounts_is_mountpoint(resolver->own_mounts, resolver->path->str))
        return fail_at_own_mount(error);
    if (!examine_at(resolver->directory, name, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
                    &resolver->status, error))
        return FALSE;
    return !own_mounts_is_hipofs(resolver->own_mounts, &resolver->status) ||
           fail_at_own_mount(error);
}

static gboolean step(Resolver *resolver, const char *name, GError **error)
{
    if (!resolver_enter(resolver, error))
        return FALSE;
    if (*name == '\0')
        return TRUE;
    if (resolver->gate && !resolver->gate(resolver->gate_data, resolver->directory, error))
        return FALSE;
    if (strcmp(name, "..") == 0)
        drop_last_name(resolver);
    else if (strcmp(name, ".") != 0)
        return step_onto(resolver, name, error);
    return change_directory(resolver, name, error);
}

/* Steps back from a link, and puts its target before the rest of the path. */
static gboolean expand_link(Resolver *resolver, GString *rest, GError **error)
{
    char target[PATH_MAX];
    gssize length = readlinkat(resolver->directory, resolver->name, target, sizeof target);
    if (length < 0 && errno == EINVAL) {
        /* It has just been replaced by what is not a link: look again. */
        g_string_prepend(rest, resolver->name);
    } else if (length <= 0) {
        return source_fail(error, length < 0 ? errno : ENOENT);
    } else {
        g_string_prepend_len(rest, target, length);
    }
    drop_last_name(resolver);
    return rest->str[0] != '/' || go_to_root(resolver, error);
}

/* Removes the first name from a path, and leaves the slash after it. "a/" thus yields "a" and "",
 * which insists that a is a directory. */
static char *take_name(GString *rest)
{
    gsize start = strspn(rest->str, "/");
    gsize length = strcspn(rest->str + start, "/");
    char *name = g_strndup(rest->str + start, length);
    g_string_erase(rest, 0, (gssize)(start + length));
    return name;
}

static gboolean refresh_status(Resolver *resolver, GError **error)
{
    return examine_at(resolver->directory, resolver->name ? resolver->name : "",
                      AT_STATX_FORCE_SYNC, &resolver->status, error);
}

gboolean resolver_follow(Resolver *resolver, const char *path, GError **error)
{
    if (*path == '/' && !go_to_root(resolver, error))
        return FALSE;
    g_autoptr(GString) rest = g_string_new(path);
    guint links = 0;
    resolver->ends_in_link = FALSE;
    do {
        g_autofree char *name = take_name(rest);
        if (!step(resolver, name, error) || (rest->len == 0 && !refresh_status(resolver, error)))
            return FALSE;
        if (!resolver->name || !S_ISLNK(resolver->status.stx_mode))
            continue;
        resolver->linked = resolver_mtime(resolver, &resolver->status);
        resolver->ends_in_link |= rest->len == 0;
        if (++links > MAX_LINKS)
            return source_fail(error, ELOOP);
        if (!expand_link(resolver, rest, error))
            return FALSE;
    } while (rest->len > 0);
    return TRUE;
}

/* The open that waits goes through a descriptor, so it cannot meet anything but that file. */
static int open_leased(int directory, const char *name, int flags)
{
    int pinned = (int)TEMP_FAILURE_RETRY(openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC));
    if (pinned < 0)
        return -1;
    struct stat status;
    char path[sizeof "/proc/self/fd/2147483647"];
    g_snprintf(path, sizeof path, "/proc/self/fd/%d", pinned);
    gboolean is_file = fstat(pinned, &status) == 0 && S_ISREG(status.st_mode);
    int descriptor = is_file ? (int)TEMP_FAILURE_RETRY(open(path, flags)) : -1;
    int cause = is_file ? errno : ESTALE;
    close(pinned);
    errno = cause;
    return descriptor;
}

/* O_NONBLOCK is for the open alone, so that a FIFO that has taken the name cannot hold us. */
static int open_name(int directory, const char *name, int flags)
{
    int descriptor =
        (int)TEMP_FAILURE_RETRY(openat(directory, name, flags | O_NOFOLLOW | O_NONBLOCK));
    if (descriptor < 0)
        return errno == EWOULDBLOCK ? open_leased(directory, name, flags) : -1;
    if (!(flags & O_PATH))
        (void)fcntl(descriptor, F_SETFL, 0);
    return descriptor;
}

int resolver_open(Resolver *resolver, int flags, GError **error)
{
    int descriptor = open_name(resolver->directory, resolver->name ? resolver->name : ".",
                               flags | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0) {
        source_fail(error, errno);
        return -1;
    }
    if (!resolver_examine(descriptor, &resolver->status, error)) {
        close(descriptor);
        return -1;
    }
    return descriptor;
}

/* The path counts too, since some filesystems give one inode number to several directories. */
Digest resolver_identity(const Resolver *resolver)
{
    const struct statx *status = &resolver->status;
    const guint64 inode[] = {status->stx_dev_major, status->stx_dev_minor, status->stx_ino};
    Digest identity = {0};
    digest_add_text(&identity, resolver->path->str);
    digest_add(&identity, inode, sizeof inode);
    return identity;
}

/* The change time, since mv, cp -p and rsync can give new bytes an old modification time. */
struct timespec resolver_mtime(const Resolver *resolver, const struct statx *status)
{
    return later_time(resolver->linked,
                      (struct timespec){status->stx_ctime.tv_sec, status->stx_ctime.tv_nsec});
}

/* The device is left out: its number differs between hosts that share a disk cache. */
Digest resolver_version(const char *canonical_path, const struct statx *status)
{
    const guint64 numbers[] = {
        status->stx_ino,
        status->stx_size,
        (guint64)status->stx_mtime.tv_sec,
        status->stx_mtime.tv_nsec,
        (guint64)status->stx_ctime.tv_sec,
        status->stx_ctime.tv_nsec,
    };
    Digest version = {0};
    digest_add_text(&version, canonical_path);
    digest_add(&version, numbers, sizeof numbers);
    return version;
}
