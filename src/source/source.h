/* A source: the file, directory tree or URL that was given as SOURCE, as bytes at a position.
 *
 * A path is relative to SOURCE, with no leading slash; "" is SOURCE itself. Every function may be
 * called from any thread, and may block for as long as the source does; none holds a lock while it
 * blocks. Messages give the cause only, as the caller adds source_describe(). */
#pragma once

#include <glib.h>
#include <sys/types.h>
#include <time.h>

#include "base/cancel.h"
#include "base/digest.h"

/* The code of such an error is an errno value: ESTALE for a file that has changed, EINTR for a
 * cancelled call, ELOOP for a path that leads in circles or into the mount. */
#define SOURCE_ERROR (source_error_quark())
GQuark source_error_quark(void);

typedef struct Source Source;

typedef struct {
    guint io_depth;           /* how many reads may be in flight */
    const char *mountpoint;   /* canonical, or NULL; no path is ever followed into it */
    const char *profile;      /* in the AWS credentials file, or NULL */
    const char *ca_file;      /* or NULL */
    const char *token_file;   /* or NULL */
    gboolean immutable;       /* a remote file has changed only if its size has */
    const char *const *names; /* globs that say which files are HIPO, or NULL; borrowed */
    Source *lender; /* or NULL: one of the same URL scheme and options that outlives the new source,
                     * and whose connections that may use */
} SourceOptions;

typedef enum {
    SOURCE_OTHER, /* a FIFO, a device, or in a listing something that could not be examined */
    SOURCE_FILE,
    SOURCE_DIRECTORY,
} SourceKind;

typedef struct {
    SourceKind kind;
    guint64 size;
    struct timespec mtime;    /* moves forward whenever the path may lead to other bytes or names */
    struct timespec modified; /* of a local file: the time that touch(1) can set */
    gboolean is_dangling;     /* the name exists, but leads nowhere */
    Digest identity;          /* the same for all paths that lead to one directory */
    Digest version; /* differs between files, and whenever the bytes may; the same on all hosts */
} SourceStat;

typedef struct {
    char *name;
    SourceStat stat;
    Digest directory; /* the identity of the one that was listed, if the source has rights */
} SourceEntry;

/* On whose behalf the mount is asked for something. */
typedef struct {
    uid_t uid;
    gid_t gid;
    const gid_t *groups;
    int n_groups;   /* -1 where the supplementary groups could not be learned */
    GData **series; /* or NULL: what one thread's checks of many files in turn may share */
} SourceUser;

typedef enum {
    SOURCE_REACH,  /* learn that it exists: pass through all directories on the way to it */
    SOURCE_SEARCH, /* that, and look up names in this directory */
    SOURCE_READ,   /* reach it, and read the file or list the directory */
} SourceRight;

static inline struct timespec later_time(struct timespec a, struct timespec b)
{
    return a.tv_sec > b.tv_sec || (a.tv_sec == b.tv_sec && a.tv_nsec > b.tv_nsec) ? a : b;
}

/* Whether it has the form of a URL, of any scheme. No message may quote such a location. */
gboolean source_is_url(const char *location);

void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* The absolute path or the URL, without secrets: for messages and the mount table. */
char *source_describe(const Source *source, const char *path);

/* Whether each read costs a round trip over a network. */
gboolean source_is_remote(const Source *source);

/* About how much memory it holds for a long list of sources; 0 for a single one. */
gsize source_size(const Source *source);

/* Follows symbolic links. If it fails for a name that dangles, it sets is_dangling and mtime. */
gboolean source_stat(Source *source, const char *path, SourceStat *stat, Cancel *cancel,
                     GError **error);

/* Whether a file of this name, or at this path, counts as HIPO: by the globs of its options, or
 * else by the ending ".hipo" in any letter case. The parts of such a file count too. */
gboolean source_takes_for_hipo(const Source *source, const char *name);

/* The length of the name without the ending, such as ".000001", that the Java writer gives to the
 * later parts of its output. */
gsize source_length_without_part(const char *name);

/* The subdirectories, and all entries that have a HIPO name (dangling links too), as SourceEntry in
 * no order. Opens no file. Kind and identity are set for subdirectories without a HIPO name; the
 * stat of entries with a HIPO name is filled only if stat_files is set. */
GPtrArray *source_list(Source *source, const char *path, gboolean stat_files, Cancel *cancel,
                       GError **error);

/* Reads exactly these bytes, with one request, from the version of the file that stat describes.
 * Fails with ESTALE unless the file still had that version after the last byte was read. */
gboolean source_read(Source *source, const char *path, const SourceStat *stat, guint64 position,
                     gsize length, guint8 *bytes, Cancel *cancel, GError **error);

/* The same in two steps, since the last check may cost a request, and one serves a series of reads.
 * The bytes count only once source_confirm() has succeeded after them. */
gboolean source_read_unconfirmed(Source *source, const char *path, const SourceStat *stat,
                                 guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                                 GError **error);
gboolean source_confirm(Source *source, const char *path, const SourceStat *stat, Cancel *cancel,
                        GError **error);

/* A hint that these bytes will be read soon. */
void source_advise(Source *source, const char *path, const SourceStat *stat, guint64 position,
                   gsize length);

/* Releases what has not been used for some seconds, such as descriptors. Call it now and then. */
void source_tidy(Source *source);

/* Fails with EACCES unless it is certain that the user has this right at the source. If version is
 * not NULL, fails with ESTALE unless the file that was judged has that version, or the directory
 * that identity, so that a link swapped in between lends no rights. A path that leads nowhere fails
 * as it would for the user, say with ENOENT. Root, the daemon's own user and all users of a remote
 * source pass unexamined. */
gboolean source_check_right(Source *source, const char *path, const Digest *version,
                            const SourceUser *user, SourceRight right, GError **error);
