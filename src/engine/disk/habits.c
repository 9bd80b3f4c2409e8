/* The one text that is stored beside the segments. It goes with the row indexes, so a home on a
 * network brings it to every host. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "engine/disk/area.h"
#include "engine/disk/location.h"

#define NAME "habits"
#define TEMPORARY "habits.tmp"
#define PAUSE_US (10 * G_TIME_SPAN_MILLISECOND)
#define MOST_PAUSES 100

char *disk_read_habits(Disk *disk)
{
    g_auto(DiskFd) root = disk_directory_open_root(disk_area(disk, DISK_INDEX)->root, FALSE);
    g_auto(DiskFd) fd = root < 0 ? -1 : disk_directory_open_private(root, NAME, S_IFREG);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0 || (guint64)info.st_size > DISK_MAX_HABITS)
        return NULL;
    gsize length = (gsize)info.st_size;
    g_autofree char *text = g_malloc0(length + 1);
    return read(fd, text, length) == info.st_size && strlen(text) == length ? g_steal_pointer(&text)
                                                                            : NULL;
}

/* The temporary file is also the lock, which works on any filesystem. With one name, a daemon that
 * is killed leaves nothing that the next does not clear. */
static int create_temporary(int root)
{
    struct stat info;
    if (fstatat(root, TEMPORARY, &info, AT_SYMLINK_NOFOLLOW) == 0 &&
        ABS(time(NULL) - info.st_mtime) > DISK_ABANDONED_AFTER_US / G_USEC_PER_SEC)
        unlinkat(root, TEMPORARY, 0);
    for (guint pauses = 0;; pauses++) {
        int fd = openat(root, TEMPORARY, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0 || errno != EEXIST || pauses == MOST_PAUSES)
            return fd;
        g_usleep(PAUSE_US);
    }
}

/* g_file_set_contents() would sync, and so wait for all the columns that were just written. */
void disk_update_habits(Disk *disk, char *(*update)(gpointer data, const char *stored),
                        gpointer data)
{
    const char *path = disk_area(disk, DISK_INDEX)->root;
    DiskVolume volume = disk_location_volume(path);
    g_auto(DiskFd) root =
        disk_volume_usable(&volume) > 0 ? disk_directory_open_root(path, TRUE) : -1;
    int fd = root < 0 ? -1 : create_temporary(root);
    if (fd < 0)
        return;
    g_autofree char *stored = disk_read_habits(disk);
    g_autofree char *text = update(data, stored);
    gsize length = strlen(text);
    gboolean whole = length <= DISK_MAX_HABITS && write(fd, text, length) == (gssize)length;
    if (close(fd) != 0 || !whole || renameat(root, TEMPORARY, root, NAME) != 0)
        unlinkat(root, TEMPORARY, 0);
}
