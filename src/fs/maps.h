/* Recognizing numpy.memmap of a ROOT file, in order to refuse it.
 *
 * uproot's MemmapSource looks at the key of every basket first. The pages of a map have values too,
 * so that would cost a reading for each branch. But uproot turns to plain reads if numpy.memmap
 * fails. The kernel does not ask before it maps. So what fails is the close that follows: numpy
 * opens the file, maps it and closes it, all in one thread. Any thread may call. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#define MAPS_SLOTS 1024

/* Starts as {0}. Two threads that share a slot may cost a refusal, and never make one. */
typedef struct {
    gpointer last_opens[MAPS_SLOTS]; /* atomic; by thread, and never followed */
} Maps;

/* Call this for each open; with NULL unless it is of a ROOT file. */
void maps_note_open(Maps *maps, pid_t thread, gpointer file);

/* Returns whether the thread has opened this file, and since then opened or closed no other. */
gboolean maps_note_close(Maps *maps, pid_t thread, gconstpointer file);

/* Whether the thread's process has mapped both numpy and the file with this st_ino. FALSE if /proc
 * does not tell, as for another PID namespace. This may wait for the process. */
gboolean maps_has_numpy_and(pid_t thread, guint64 inode);
