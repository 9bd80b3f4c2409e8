/* The log: where g_warning() and g_message() end up. Any thread may call these functions. */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "tree/journal.h"

/* A daemon logs this many lines at once, and then one for each interval. */
#define LOG_BURST 200
#define LOG_INTERVAL_US G_TIME_SPAN_SECOND

typedef struct Log Log;

/* Takes over GLib's messages, and writes them to stderr. */
Log *log_new(void);
void log_free(Log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Log, log_free)

/* Has each message too. The log owns it. */
Journal *log_journal(Log *log);

/* From now on lines go to syslog, where the journal listens too, at a limited rate. */
void log_use_syslog(Log *log);

/* From now on hints at mistakes in paths go to the journal alone. Call it before a mount serves. */
void log_hold_hints(Log *log);

/* Writes the journal's lines of these kinds to stderr, under a heading. Returns FALSE if it has
 * none. */
gboolean log_repeat(Log *log, JournalKind kinds, const char *heading);

/* Says how many lines the limit has held back, if any. */
void log_flush(Log *log);

/* Writes a result, escaped like a message, as a line on this stream. */
void log_print(Log *log, FILE *stream, const char *text);

/* Shows a line below all others on stderr, which is a terminal; NULL removes it. */
void log_show_progress(Log *log, const char *text);

/* Starts as {0}. */
typedef struct {
    gint64 paid_until; /* each line that passes moves this on by one interval */
} LogLimit;

gboolean log_limit_admits(LogLimit *limit, gint64 now_us);
