/* The last open of each thread, and a look into /proc. */
#include "fs/maps.h"

#include <string.h>

void maps_note_open(Maps *maps, pid_t thread, gpointer file)
{
    __atomic_store_n(&maps->last_opens[thread % MAPS_SLOTS], file, __ATOMIC_RELAXED);
}

gboolean maps_note_close(Maps *maps, pid_t thread, gconstpointer file)
{
    gpointer *slot = &maps->last_opens[thread % MAPS_SLOTS];
    return __atomic_exchange_n(slot, NULL, __ATOMIC_RELAXED) == file;
}

/* Each line of the table ends with an inode number and a path. */
gboolean maps_has_numpy_and(pid_t thread, guint64 inode)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/maps", thread);
    g_autofree char *number = g_strdup_printf(" %" G_GUINT64_FORMAT " ", inode);
    g_autofree char *maps = NULL;
    return g_file_get_contents(path, &maps, NULL, NULL) && strstr(maps, number) &&
           strstr(maps, "/_multiarray_umath.");
}
