/* The local backend: status and listings. Reading is in handles.c, and rights are in rights.c. */
#include "source/local/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "source/backend.h"
#include "source/local/handles.h"
#include "source/local/resolver.h"
#include "source/local/rights.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(DIR, closedir)

typedef struct {
    Source source;
    char *root; /* absolute; its links are followed anew each time, as they may be repointed */
    OwnMounts *own_mounts;
    Handles *handles;
} Local;

struct LocalCursor {
    Source *source;
    Resolver resolver;
    char *directory; /* the path by which the resolver has entered one, or NULL */
};

static void local_free(Source *source)
{
    Local *local = (Local *)source;
    handles_free(local->handles);
    own_mounts_free(local->own_mounts);
    g_free(local->root);
    g_free(local);
}

static char *absolute_path(const Source *source, const char *path)
{
    return g_build_filename(((const Local *)source)->root, path, NULL);
}

static SourceStat stat_of(const Resolver *resolver)
{
    const struct statx *status = &resolver->status;
    SourceStat stat = {
        .kind = SOURCE_OTHER,
        .size = status->stx_size,
        .mtime = resolver_mtime(resolver, status),
        .modified = {.tv_sec = status->stx_mtime.tv_sec, .tv_nsec = status->stx_mtime.tv_nsec},
        .identity = resolver_identity(resolver),
        .version = resolver_version(resolver->path->str, status),
    };
    if (S_ISREG(status->stx_mode))
        stat.kind = SOURCE_FILE;
    else if (S_ISDIR(status->stx_mode))
        stat.kind = SOURCE_DIRECTORY;
    return stat;
}

/* A link's target has gone when the directory in which the search has ended last changed. */
static gboolean follow(Resolver *resolver, const char *path, SourceStat *stat, GError **error)
{
    if (resolver_follow(resolver, path, error)) {
        *stat = stat_of(resolver);
        return TRUE;
    }
    struct statx directory;
    stat->is_dangling = resolver->ends_in_link;
    if (resolver->directory >= 0 && resolver_examine(resolver->directory, &directory, NULL))
        stat->mtime = resolver_mtime(resolver, &directory);
    return FALSE;
}

static gboolean check_not_cancelled(Cancel *cancel, GError **error)
{
    return !cancel_is_requested(cancel) || source_fail(error, EINTR);
}

static gboolean local_stat(Source *source, const char *path, SourceStat *stat, Cancel *cancel,
                           GError **error)
{
    g_autofree char *absolute = absolute_path(source, path);
    g_auto(Resolver) resolver = RESOLVER_INIT(((Local *)source)->own_mounts);
    return check_not_cancelled(cancel, error) && follow(&resolver, absolute, stat, error);
}

static gboolean stat_in(const Resolver *directory, const char *name, SourceStat *stat,
                        GError **error)
{
    g_auto(Resolver) resolver = RESOLVER_INIT(directory->own_mounts);
    resolver.refresh = FALSE; /* thousands of links tend to pass through the same few directories */
    return resolver_branch(&resolver, directory, error) && follow(&resolver, name, stat, error);
}

/* An entry that leads nowhere is no failure. */
static gboolean stat_entry(const Resolver *directory, const char *name, SourceStat *stat,
                           GError **error)
{
    g_autoptr(GError) cause = NULL;
    if (stat_in(directory, name, stat, &cause) || !source_error_is_general(cause))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
}

void local_cursor_free(LocalCursor *cursor)
{
    resolver_clear(&cursor->resolver);
    g_free(cursor->directory);
    g_free(cursor);
}

LocalCursor *local_cursor_new(Source *source)
{
    LocalCursor *cursor = g_new(LocalCursor, 1);
    *cursor = (LocalCursor){source, RESOLVER_INIT(((Local *)source)->own_mounts)};
    return cursor;
}

gboolean local_cursor_stat(LocalCursor *cursor, const char *path, SourceStat *stat, GError **error)
{
    g_autofree char *directory = absolute_path(cursor->source, path);
    char *name = strrchr(directory, '/');
    *name++ = '\0';
    if (g_strcmp0(directory, cursor->directory) != 0) {
        g_clear_pointer(&cursor->directory, g_free);
        cursor->resolver.linked = (struct timespec){0};
        if (!follow(&cursor->resolver, *directory ? directory : "/", stat, error))
            return FALSE;
        *stat = (SourceStat){.kind = SOURCE_OTHER};
        if (!resolver_enter(&cursor->resolver, error))
            return FALSE;
        cursor->directory = g_strdup(directory);
    }
    return stat_in(&cursor->resolver, name, stat, error);
}

static gboolean may_be_directory(const struct dirent *entry)
{
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
        return FALSE;
    return entry->d_type == DT_DIR || entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN;
}

static gboolean list_entry(const Source *source, GPtrArray *listing, const Resolver *directory,
                           const struct dirent *entry, gboolean stat_files, GError **error)
{
    gboolean is_hipo = source_takes_for_hipo(source, entry->d_name);
    if (!is_hipo && !may_be_directory(entry))
        return TRUE;
    g_autofree char *path = g_build_filename(directory->path->str, entry->d_name, NULL);
    if (own_mounts_is_mountpoint(directory->own_mounts, path))
        return TRUE;

    SourceStat stat = {.kind = SOURCE_OTHER};
    if ((stat_files || !is_hipo) && !stat_entry(directory, entry->d_name, &stat, error))
        return FALSE;
    if (is_hipo || stat.kind == SOURCE_DIRECTORY) {
        SourceEntry *added = source_listing_add(listing, entry->d_name);
        added->stat = stat;
        added->directory = resolver_identity(directory);
    }
    return TRUE;
}

static DIR *open_directory(Resolver *resolver, const char *path, GError **error)
{
    if (!resolver_follow(resolver, path, error) || !resolver_enter(resolver, error))
        return NULL;
    int descriptor = resolver_open(resolver, O_RDONLY | O_DIRECTORY, error);
    if (descriptor < 0)
        return NULL;
    DIR *stream = fdopendir(descriptor);
    if (!stream) {
        source_fail(error, errno);
        close(descriptor);
    }
    return stream;
}

static GPtrArray *local_list(Source *source, const char *path, gboolean stat_files, Cancel *cancel,
                             GError **error)
{
    g_autofree char *absolute = absolute_path(source, path);
    g_auto(Resolver) resolver = RESOLVER_INIT(((Local *)source)->own_mounts);
    g_autoptr(DIR) stream = open_directory(&resolver, absolute, error);
    if (!stream)
        return NULL;

    g_autoptr(GPtrArray) listing = source_listing_new();
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (!entry && errno == 0)
            return g_steal_pointer(&listing);
        if (!entry) {
            source_fail(error, errno);
            return NULL;
        }
        cancel_note_progress(cancel);
        if (!check_not_cancelled(cancel, error) ||
            !list_entry(source, listing, &resolver, entry, stat_files, error))
            return NULL;
    }
}

static Handle *acquire(Source *source, const char *path, const SourceStat *stat, Cancel *cancel,
                       GError **error)
{
    if (stat->kind != SOURCE_FILE) {
        g_set_error_literal(error, SOURCE_ERROR, stat->kind == SOURCE_DIRECTORY ? EISDIR : EINVAL,
                            "not a regular file");
        return NULL;
    }
    if (!check_not_cancelled(cancel, error))
        return NULL;
    g_autofree char *absolute = absolute_path(source, path);
    return handles_acquire(((Local *)source)->handles, absolute, &stat->version, cancel, error);
}

static gboolean local_read(Source *source, const char *path, const SourceStat *stat,
                           guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                           GError **error)
{
    Handle *handle = acquire(source, path, stat, cancel, error);
    if (!handle)
        return FALSE;
    gboolean complete = handle_read(handle, position, length, bytes, error);
    handles_release(((Local *)source)->handles, handle, complete);
    return complete;
}

static void local_advise(Source *source, const char *path, const SourceStat *stat, guint64 position,
                         gsize length)
{
    Handle *handle = acquire(source, path, stat, NULL, NULL);
    if (!handle)
        return;
    handle_advise(handle, position, length);
    handles_release(((Local *)source)->handles, handle, TRUE);
}

static void local_tidy(Source *source)
{
    handles_tidy(((Local *)source)->handles);
}

static gboolean local_check_right(Source *source, const char *path, const Digest *version,
                                  const SourceUser *user, SourceRight right, GError **error)
{
    g_autofree char *absolute = absolute_path(source, path);
    return rights_check(((Local *)source)->own_mounts, absolute, version, user, right, error);
}

/* A ".." is folded only into the working directory: after any other name, that may be a link. */
static char *make_absolute(const char *location, GError **error)
{
    g_autofree char *path = g_path_is_absolute(location) ? g_strdup("/") : getcwd(NULL, 0);
    if (!path || *location == '\0') {
        source_fail(error, path ? ENOENT : errno);
        return NULL;
    }
    g_auto(GStrv) names = g_strsplit(location, "/", -1);
    gboolean leading = TRUE;
    for (char **name = names; *name; name++) {
        if (**name == '\0' || strcmp(*name, ".") == 0)
            continue;
        leading = leading && strcmp(*name, "..") == 0;
        g_autofree char *before = path;
        path = leading ? g_path_get_dirname(before) : g_build_filename(before, *name, NULL);
    }
    return g_steal_pointer(&path);
}

Source *local_backend_new(const char *location, const SourceOptions *options, GError **error)
{
    static const SourceBackend backend = {
        .free = local_free,
        .describe = absolute_path,
        .stat = local_stat,
        .list = local_list,
        .read = local_read,
        .advise = local_advise,
        .tidy = local_tidy,
        .check_right = local_check_right,
    };
    char *root = make_absolute(location, error);
    if (!root)
        return NULL;
    Local *local = g_new0(Local, 1);
    local->source.backend = &backend;
    local->root = root;
    local->own_mounts = own_mounts_new(options->mountpoint);
    local->handles = handles_new(local->own_mounts);
    return &local->source;
}
