/* Which directories the disk cache uses, and what disks they are on. */
#pragma once

#include <glib.h>

/* A root is the private directory that holds one user's segments. This is the one in a directory,
 * or for NULL in the user's cache directory. */
char *disk_location_root(const char *directory);

/* A root on a local disk: under tmpdir, which may be NULL, or else /var/tmp. NULL if neither is. */
char *disk_location_local_root(const char *tmpdir);

typedef struct {
    gboolean is_network;
    gboolean is_memory;
    guint64 size; /* 0 if the filesystem does not say */
    guint64 free;
} DiskVolume;

/* The filesystem that holds the path, or would if it were made. */
DiskVolume disk_location_volume(const char *path);

/* The free bytes beyond a twentieth of the volume, which the cache leaves alone. It may be
 * negative. */
gint64 disk_volume_usable(const DiskVolume *volume);
