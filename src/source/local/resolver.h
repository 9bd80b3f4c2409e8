/* Resolves a path one name at a time, so that it never enters the mount, and so that each directory
 * on the way can be judged. The kernel is never left to follow a symbolic link. */
#pragma once

#include <sys/stat.h>

#include "source/local/own_mounts.h"
#include "source/source.h"

/* Called before each name is looked up in a directory, given as an O_PATH descriptor. */
typedef gboolean (*ResolverGateFunc)(gconstpointer data, int directory, GError **error);

/* A resolver stands on one name in one directory. It belongs to one thread. */
typedef struct {
    OwnMounts *own_mounts;
    ResolverGateFunc gate; /* or NULL */
    gconstpointer gate_data;
    gboolean refresh; /* whether a network filesystem is asked anew about each directory */

    int directory;       /* O_PATH, or -1 before the start */
    char *name;          /* in that directory; NULL when standing on the directory itself */
    GString *path;       /* canonical, with the name */
    struct statx status; /* fresh after resolver_follow() */

    struct timespec linked; /* when the newest of the links on its way was made or moved */
    gboolean ends_in_link;  /* the last name of the latest path was one */
} Resolver;

#define RESOLVER_INIT(mounts)                                                                      \
    {                                                                                              \
        .own_mounts = (mounts), .refresh = TRUE, .directory = -1                                   \
    }

void resolver_clear(Resolver *resolver);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Resolver, resolver_clear)

/* Follows a path and all its links. The first path of a resolver must be absolute. */
gboolean resolver_follow(Resolver *resolver, const char *path, GError **error);

/* Moves into the directory that the resolver stands on: resolver->directory is then that one. */
gboolean resolver_enter(Resolver *resolver, GError **error);

/* Starts a resolver in the directory that another has entered. */
gboolean resolver_branch(Resolver *resolver, const Resolver *from, GError **error);

/* Opens what the resolver stands on, or returns -1. Waits for another process's lease. Since the
 * name may have been given to another file meanwhile, resolver->status is then that of the
 * descriptor. */
int resolver_open(Resolver *resolver, int flags, GError **error);

/* The status of a descriptor, past any cache of a network filesystem. */
gboolean resolver_examine(int descriptor, struct statx *status, GError **error);

/* As in a SourceStat. */
Digest resolver_version(const char *canonical_path, const struct statx *status);
Digest resolver_identity(const Resolver *resolver);
struct timespec resolver_mtime(const Resolver *resolver, const struct statx *status);
