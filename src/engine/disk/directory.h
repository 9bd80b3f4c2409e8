/* What the disk cache's files are called, and which of them are its own. */
#pragma once

#include <unistd.h>

#include "engine/disk/disk.h"

/* A temporary file that has not grown for this long has lost its writer. */
#define DISK_ABANDONED_AFTER_US (5 * G_TIME_SPAN_MINUTE)

typedef int DiskFd;
G_DEFINE_AUTO_CLEANUP_FREE_FUNC(DiskFd, close, -1)

/* A segment's file. */
typedef struct {
    Digest version;
    Digest name;
    DiskKind kind;
    gboolean temporary;
} DiskFile;

/* None of the functions below keeps a descriptor, so the cache may be deleted at any time. Those
 * that return a descriptor or a gboolean set errno when they fail; EPERM says that something on the
 * way is not private. */

/* Opens a directory or a regular file that is no link, and that nobody else can have written. */
int disk_directory_open_private(int parent, const char *name, mode_t type);

int disk_directory_open_root(const char *root, gboolean create);

/* For a file that was listed, which has shown its directories to be private. */
int disk_directory_open(const char *root, const DiskFile *file);

/* Creates a file that has no name, and so goes with its writer. Where the filesystem cannot do
 * that, the file gets this name, and file->temporary is set. */
int disk_directory_create(const char *root, DiskFile *file);

/* Closes a file from disk_directory_create() and gives it its name for good, or removes it if to is
 * NULL or that fails. */
gboolean disk_directory_publish(const char *root, int fd, const DiskFile *from, const DiskFile *to);

/* Removes a file whatever it holds, and its directory if that is left empty. Returns FALSE if the
 * file is in a private directory and is still there. */
gboolean disk_directory_remove(const char *root, const DiskFile *file);

/* A DiskFile for each segment of this version and kind. */
GArray *disk_directory_list(const char *root, const Digest *version, DiskKind kind);

typedef struct {
    DiskFile file;
    guint64 size;
    gint64 used; /* its mtime, in microseconds */
} DiskFileStat;

/* A DiskFileStat for each file of all versions. Removes the directories that are empty. */
GArray *disk_directory_scan(const char *root);
