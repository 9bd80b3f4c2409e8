/* Sends single requests for many threads, and knows each server from how it answered before. */
#pragma once

#include "source/remote/http/connection.h"

typedef struct Servers Servers;

typedef struct {
    guint attempts;
    GTimeSpan first_pause; /* between attempts; it doubles each time */
    long stall_seconds;
    gint64 throttled_seconds; /* how long a server may answer nothing but "too many requests" */
} Patience;

/* Some servers count requests over five minutes. */
#define DEFAULT_PATIENCE ((Patience){6, 200 * G_TIME_SPAN_MILLISECOND, 15, 360})

/* A federation's cache is silent while it fetches a file. Pelican's client waits this long. */
#define FEDERATION_STALL_SECONDS 100

/* With no ca_file, the environment or else the system says which authorities to trust. Call it
 * before other threads use libcurl. */
Servers *servers_new(const char *ca_file, Patience patience, GError **error);
void servers_free(Servers *servers);

/* As connection_send(), but waits for its turn at a server that limits the rate, and sends again
 * while that refuses. */
gboolean servers_send(Servers *servers, const Request *request, const Login *login, Reply *reply,
                      Cancel *cancel, GError **error);

/* Is greatest for the server that sent content last, least for the one that failed last, and 0 for
 * one that has done neither. */
gint64 servers_rank(Servers *servers, const Url *url);

/* Whether it has been tried and has never answered, not even with an error. */
gboolean servers_is_unreachable(Servers *servers, const Url *url);

/* Closes connections that have long been idle. */
void servers_tidy(Servers *servers);

/* Sleeps, or fails with EINTR. */
gboolean pause_for(GTimeSpan span, Cancel *cancel, GError **error);
