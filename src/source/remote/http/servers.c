/* Keeps the idle connections, and the pace and the rank of each server. */
#include "source/remote/http/servers.h"

#include <curl/curl.h>
#include <errno.h>

#include "base/lru.h"
#include "source/backend.h"
#include "source/remote/http/environment.h"
#include "source/remote/http/pace.h"

#define MAX_SERVERS 1024
#define MAX_IDLE (30 * G_TIME_SPAN_SECOND)

typedef struct {
    Connection *connection;
    gint64 since;
} Idle;

typedef struct {
    char *origin;
    Pace pace;
    gint64 rank; /* the time of its last content, or minus that of a later failure */
} Server;

struct Servers {
    ConnectionOptions options;
    gint64 throttled_seconds;

    GMutex lock; /* guards the rest */
    GQueue idle; /* of Idle, the most recently used first */
    Lru *known;  /* from an origin to its Server */
};

static void server_free(gpointer data)
{
    Server *server = data;
    g_free(server->origin);
    g_free(server);
}

Servers *servers_new(const char *ca_file, Patience patience, GError **error)
{
    CURLcode result = curl_global_init(CURL_GLOBAL_DEFAULT);
    if (result != CURLE_OK) {
        g_set_error(error, SOURCE_ERROR, EIO, "libcurl: %s", curl_easy_strerror(result));
        return NULL;
    }
    Servers *servers = g_new0(Servers, 1);
    servers->options = (ConnectionOptions){
        .ca_file =
            absolute_path(ca_file ? ca_file : first_variable("CURL_CA_BUNDLE", "SSL_CERT_FILE")),
        .ca_directory = absolute_path(first_variable("SSL_CERT_DIR", NULL)),
        .stall_seconds = patience.stall_seconds,
    };
    servers->throttled_seconds = patience.throttled_seconds;
    g_mutex_init(&servers->lock);
    servers->known = lru_new(g_str_hash, g_str_equal, server_free);
    return servers;
}

static void idle_free(gpointer data)
{
    Idle *idle = data;
    connection_free(idle->connection);
    g_free(idle);
}

void servers_free(Servers *servers)
{
    g_queue_clear_full(&servers->idle, idle_free);
    lru_free(servers->known);
    g_mutex_clear(&servers->lock);
    g_free(servers->options.ca_file);
    g_free(servers->options.ca_directory);
    g_free(servers);
    curl_global_cleanup();
}

void servers_tidy(Servers *servers)
{
    gint64 limit = g_get_monotonic_time() - MAX_IDLE;
    GQueue expired = G_QUEUE_INIT;
    g_mutex_lock(&servers->lock);
    while (servers->idle.tail && ((Idle *)servers->idle.tail->data)->since < limit)
        g_queue_push_tail(&expired, g_queue_pop_tail(&servers->idle));
    g_mutex_unlock(&servers->lock);
    g_queue_clear_full(&expired, idle_free);
}

/* Call it with the lock, for as long as which the result is valid. */
static Server *server_of(Servers *servers, const Url *url)
{
    Server *server = lru_use(servers->known, url->origin);
    if (server)
        return server;
    lru_trim(servers->known, MAX_SERVERS - 1);
    server = g_new0(Server, 1);
    server->origin = g_strdup(url->origin);
    lru_add(servers->known, server->origin, server);
    return server;
}

gint64 servers_rank(Servers *servers, const Url *url)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&servers->lock);
    return server_of(servers, url)->rank;
}

gboolean servers_is_unreachable(Servers *servers, const Url *url)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&servers->lock);
    const Server *server = server_of(servers, url);
    return server->rank < 0 && server->pace.answered_at == 0;
}

gboolean pause_for(GTimeSpan span, Cancel *cancel, GError **error)
{
    gint64 end = g_get_monotonic_time() + span;
    while (!cancel_is_requested(cancel)) {
        GTimeSpan left = end - g_get_monotonic_time();
        if (left <= 0)
            return TRUE;
        g_usleep(MIN(left, CANCEL_POLL_US));
    }
    return source_fail(error, EINTR);
}

/* Gives up once the server has answered nobody for too long since the request was first made. */
static gboolean await_turn(Servers *servers, const Url *url, gint64 since, Cancel *cancel,
                           GError **error)
{
    for (;;) {
        g_mutex_lock(&servers->lock);
        gint64 now = g_get_monotonic_time();
        Pace *pace = &server_of(servers, url)->pace;
        gint64 seconds = (now - MAX(since, pace->answered_at)) / G_TIME_SPAN_SECOND;
        GTimeSpan wait = pace_take_turn(pace, now);
        g_mutex_unlock(&servers->lock);
        if (wait == 0)
            return TRUE;
        if (seconds >= servers->throttled_seconds)
            return source_refuse(error, EIO,
                                 "the server limits the rate of requests, and has taken none for "
                                 "%" G_GINT64_FORMAT " seconds",
                                 seconds);
        if (!pause_for(MIN(wait, CANCEL_POLL_US), cancel, error))
            return FALSE;
    }
}

/* There are as many connections as callers at a time, whom the engine limits to io_depth. */
static gboolean send_once(Servers *servers, const Request *request, const Login *login,
                          Reply *reply, Cancel *cancel, GError **error)
{
    g_mutex_lock(&servers->lock);
    Idle *idle = g_queue_pop_head(&servers->idle);
    g_mutex_unlock(&servers->lock);
    if (!idle) {
        idle = g_new(Idle, 1);
        idle->connection = connection_new(&servers->options);
    }

    gboolean answered = connection_send(idle->connection, request, login, reply, cancel, error);

    idle->since = g_get_monotonic_time();
    g_mutex_lock(&servers->lock);
    g_queue_push_head(&servers->idle, idle);
    Server *server = server_of(servers, request->url);
    if (answered && reply_has_content(reply))
        server->rank = idle->since;
    else if (answered ? reply->status >= 500 : !cancel_is_requested(cancel))
        server->rank = -idle->since;
    g_mutex_unlock(&servers->lock);
    return answered;
}

static void note_answer(Servers *servers, const Url *url, gint64 started)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&servers->lock);
    pace_note_answer(&server_of(servers, url)->pace, started, g_get_monotonic_time());
}

static gboolean slow_down(Servers *servers, const Url *url, gint64 started, const Reply *reply,
                          GError **error)
{
    if (reply->retry_after > servers->throttled_seconds)
        return source_refuse(
            error, EIO,
            "the server answered %ld, and asks to be left alone for %" G_GINT64_FORMAT " seconds",
            reply->status, reply->retry_after);
    /* Some servers give the reset as a date, which is then far too many seconds. */
    gint64 reset = reply->quota_reset < servers->throttled_seconds ? reply->quota_reset : 0;
    gint64 hold = reply->retry_after > 0 ? reply->retry_after : reset;

    g_mutex_lock(&servers->lock);
    Pace *pace = &server_of(servers, url)->pace;
    gboolean is_news = pace->slowed_at == 0;
    pace_note_refusal(pace, started, g_get_monotonic_time(), hold * G_TIME_SPAN_SECOND);
    g_mutex_unlock(&servers->lock);
    if (is_news)
        g_message("%s limits the rate of requests, so hipofs slows down", url->origin);
    return TRUE;
}

gboolean servers_send(Servers *servers, const Request *request, const Login *login, Reply *reply,
                      Cancel *cancel, GError **error)
{
    gint64 since = g_get_monotonic_time();
    while (await_turn(servers, request->url, since, cancel, error)) {
        gint64 started = g_get_monotonic_time();
        if (!send_once(servers, request, login, reply, cancel, error))
            return FALSE;
        if (!reply_is_throttled(reply)) {
            note_answer(servers, request->url, started);
            return TRUE;
        }
        if (!slow_down(servers, request->url, started, reply, error))
            return FALSE;
    }
    return FALSE;
}
