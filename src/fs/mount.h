/* A mount: the FUSE session that puts an engine's tree on a mountpoint, and the loop serving it.
 *
 * All calls for one mount come from one thread. */
#pragma once

#include "engine/engine.h"
#include "tree/journal.h"

/* The message names the cause and what to do about it. */
#define MOUNT_ERROR (mount_error_quark())
GQuark mount_error_quark(void);

/* As the mount table shows it. */
#define MOUNT_TYPE "fuse.hipofs"

typedef struct Mount Mount;

typedef struct {
    const char *mountpoint;   /* canonical, or /dev/fd/N for a mount that the caller has made */
    const char *name;         /* for the mount table */
    const char *const *flags; /* further options for libfuse, one in each string */
    gboolean shared;          /* those flags let other users in */
    guint extra_reads;        /* how many more than usual may run at once */
} MountOptions;

/* Makes a read-only mount that the real user and group own. Programs that use it wait until
 * mount_serve(). libfuse reports failures only on stderr, so this captures stderr while it runs:
 * no other thread may write there. */
Mount *mount_new(const MountOptions *options, GError **error);

/* Starts to answer requests. The engine and the journal must outlive the mount. */
void mount_serve(Mount *mount, Engine *engine, const SourceStat *root, Journal *journal);

/* Becomes readable once the connection has ended, as it does when somebody unmounts. */
int mount_ended_fd(const Mount *mount);

/* Fails the requests that wait, ends the loop and unmounts, even if files are open. Returns within
 * about a second. Returns FALSE if the connection had broken. */
gboolean mount_stop(Mount *mount);

/* Unmounts lazily, through fusermount3 if need be. */
void mount_detach(const char *mountpoint);

/* After mount_stop(). Returns FALSE, and frees nothing, if a request still hangs in the source; the
 * engine must then not be freed either. */
gboolean mount_free(Mount *mount);
