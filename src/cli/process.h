/* The process's own state: descriptors, signals, and waiting. */
#pragma once

#include <glib.h>

/* Opens /dev/null for any standard stream that is closed, so that no other file becomes one. */
void process_fill_streams(void);

/* The descriptors, as int, that have come from the caller besides the standard streams and the one
 * at the path kept, such as /dev/fd/3. Call it before a library opens any. */
GArray *process_inherited(const char *kept);

/* Leaves the terminal's session and the working directory, and lets go of stdin, stdout and the
 * inherited descriptors, which may hold a lock or a pipe. */
void process_detach(const GArray *inherited, gboolean keep_stderr);

/* Returns a new eventfd. Without a descriptor to spare, this and the next end the process, so call
 * them before there is anything to undo. */
int process_new_event(void);

/* Blocks the signals with which a user or a batch system ends a process, and returns a descriptor
 * on which they arrive. Under nohup, SIGHUP stays ignored. Call this before any thread starts. */
int process_catch_signals(void);

/* Dies of the signal that has arrived on that descriptor, so that a shell sees an interrupt. */
G_NORETURN void process_die_of_signal(int signals);

/* Does work that may hang in a thread, and ends the process if a signal arrives or the descriptor
 * parent, which may be -1, is closed meanwhile. Fails if the work does. */
typedef gboolean (*ProcessWorkFunc)(gpointer data, GError **error);
gboolean process_run(ProcessWorkFunc work, gpointer data, int signals, int parent, GError **error);

/* Waits for one of three descriptors to be readable or closed, and returns it; or -1 once the time
 * is up. The first has precedence. A negative descriptor or timeout stands for none. */
int process_wait(int first, int second, int third, int timeout_ms);
