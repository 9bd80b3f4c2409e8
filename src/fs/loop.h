/* A fixed number of threads that serve a few descriptors. They all exist from the start. */
#pragma once

#include <glib.h>

typedef struct Loop Loop;

/* Tries to start `most` threads. If the system refuses one, it keeps half of those that it has got,
 * so that the user can still start programs. Returns NULL, with errno set, if it gets fewer
 * than `least`. */
Loop *loop_new(guint least, guint most);
guint loop_threads(const Loop *loop);

/* When the descriptor is readable, an idle thread calls serve. The descriptor is then not watched
 * until serve calls loop_resume(). It should do so right after reading, before any long work. */
typedef struct Watch Watch;
typedef void (*WatchFunc)(Watch *watch, gpointer data);
void loop_watch(Loop *loop, int descriptor, WatchFunc serve, gpointer data);
void loop_resume(Watch *watch);

/* Calls tick at an interval, in one thread at a time. */
void loop_repeat(Loop *loop, gint64 interval_us, void (*tick)(gpointer data), gpointer data);

/* Ends the threads. Returns FALSE if one is still busy after a second; it may be called again. */
gboolean loop_stop(Loop *loop);

/* After loop_stop() has succeeded. */
void loop_free(Loop *loop);
