/* Escapes messages, and writes them to stderr around a progress bar or to syslog. */
#include "cli/log.h"

#include <syslog.h>

#define ERASE_LINE "\r\033[K"

struct Log {
    Journal *journal;
    gboolean holds_hints;

    GMutex lock; /* guards the rest, and keeps lines whole */
    gboolean to_syslog;
    LogLimit limit;
    guint64 held_back;
    char *progress;
};

gboolean log_limit_admits(LogLimit *limit, gint64 now_us)
{
    gint64 paid_until = MAX(limit->paid_until, now_us) + LOG_INTERVAL_US;
    if (paid_until - now_us > LOG_BURST * LOG_INTERVAL_US)
        return FALSE;
    limit->paid_until = paid_until;
    return TRUE;
}

static void write_line(Log *log, FILE *stream, const char *prefix, const char *line)
{
    if (log->progress)
        (void)fputs(ERASE_LINE, stderr);
    (void)fprintf(stream, "%s%s\n", prefix, line);
    (void)fflush(stream);
    if (log->progress)
        (void)fputs(log->progress, stderr);
}

static void report_held_back(Log *log)
{
    if (log->held_back > 0)
        syslog(LOG_WARNING, "%" G_GUINT64_FORMAT " more lines came too fast and were not logged",
               log->held_back);
    log->held_back = 0;
}

static void write_to_syslog(Log *log, GLogLevelFlags level, const char *line)
{
    gboolean is_bug = (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL)) != 0;
    if (!is_bug && !log_limit_admits(&log->limit, g_get_monotonic_time())) {
        log->held_back++;
        return;
    }
    report_held_back(log);
    int priority = level & G_LOG_LEVEL_WARNING ? LOG_WARNING : LOG_NOTICE;
    syslog(is_bug ? LOG_ERR : priority, "%s", line);
}

static void on_message(const char *domain, GLogLevelFlags level, const char *message, gpointer data)
{
    if (level & (G_LOG_LEVEL_INFO | G_LOG_LEVEL_DEBUG))
        return;
    Log *log = data;
    if (g_strcmp0(domain, JOURNAL_LOG_DOMAIN) != 0)
        journal_add_note(log->journal, message);
    else if (level & G_LOG_LEVEL_MESSAGE && log->holds_hints)
        return;
    g_autofree char *line = journal_escape(message);
    g_mutex_lock(&log->lock);
    if (log->to_syslog)
        write_to_syslog(log, level, line);
    else
        write_line(log, stderr, "hipofs: ", line);
    g_mutex_unlock(&log->lock);
}

Log *log_new(void)
{
    Log *log = g_new0(Log, 1);
    log->journal = journal_new();
    g_mutex_init(&log->lock);
    g_log_set_default_handler(on_message, log);
    return log;
}

void log_free(Log *log)
{
    g_log_set_default_handler(g_log_default_handler, NULL);
    g_mutex_clear(&log->lock);
    g_free(log->progress);
    journal_free(log->journal);
    g_free(log);
}

Journal *log_journal(Log *log)
{
    return log->journal;
}

void log_use_syslog(Log *log)
{
    g_mutex_lock(&log->lock);
    openlog("hipofs", LOG_PID, LOG_DAEMON);
    log->to_syslog = TRUE;
    g_mutex_unlock(&log->lock);
}

void log_hold_hints(Log *log)
{
    log->holds_hints = TRUE;
}

gboolean log_repeat(Log *log, JournalKind kinds, const char *heading)
{
    g_autoptr(GBytes) lines = journal_render(log->journal, kinds, &(Caller){0});
    gsize size = 0;
    const char *text = g_bytes_get_data(lines, &size);
    if (size == 0)
        return FALSE;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&log->lock);
    (void)fprintf(stderr, "hipofs: %s\n%.*s", heading, (int)size, text);
    return TRUE;
}

void log_flush(Log *log)
{
    g_mutex_lock(&log->lock);
    report_held_back(log);
    g_mutex_unlock(&log->lock);
}

void log_print(Log *log, FILE *stream, const char *text)
{
    g_autofree char *line = journal_escape(text);
    g_mutex_lock(&log->lock);
    write_line(log, stream, "", line);
    g_mutex_unlock(&log->lock);
}

void log_show_progress(Log *log, const char *text)
{
    g_mutex_lock(&log->lock);
    if (text || log->progress)
        (void)fprintf(stderr, ERASE_LINE "%s", text ? text : "");
    g_free(log->progress);
    log->progress = g_strdup(text);
    g_mutex_unlock(&log->lock);
}
