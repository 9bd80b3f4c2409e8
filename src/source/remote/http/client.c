/* Decides whether a request gets another attempt. */
#include "source/remote/http/client.h"

#include <errno.h>

#include "source/backend.h"
#include "source/remote/http/attempt.h"

#define MAX_RETRY_AFTER_SECONDS 60

/* Readers that have queued behind a request must not each sit through all its attempts again. */
#define FAILURE_MEMORY G_TIME_SPAN_SECOND

/* A request that was given up. */
typedef struct {
    gint64 until;
    char *message;
} Failure;

struct Client {
    Servers *servers;
    Routes *routes;
    Patience patience;

    GMutex lock;          /* guards failures */
    GHashTable *failures; /* from request_key() to Failure */
};

static void failure_free(gpointer data)
{
    Failure *failure = data;
    g_free(failure->message);
    g_free(failure);
}

Client *client_new(const char *ca_file, Patience patience, GError **error)
{
    Servers *servers = servers_new(ca_file, patience, error);
    if (!servers)
        return NULL;
    Client *client = g_new(Client, 1);
    *client = (Client){servers, routes_new(), patience};
    g_mutex_init(&client->lock);
    client->failures = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, failure_free);
    return client;
}

void client_free(Client *client)
{
    g_hash_table_unref(client->failures);
    g_mutex_clear(&client->lock);
    routes_free(client->routes);
    servers_free(client->servers);
    g_free(client);
}

static gboolean is_forgotten(gpointer key G_GNUC_UNUSED, gpointer failure,
                             gpointer data G_GNUC_UNUSED)
{
    return ((Failure *)failure)->until < g_get_monotonic_time();
}

void client_tidy(Client *client)
{
    servers_tidy(client->servers);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    g_hash_table_foreach_remove(client->failures, is_forgotten, NULL);
}

void client_forget(Client *client, const Digest *route)
{
    routes_forget(client->routes, route);
}

static char *request_key(const Request *request)
{
    g_autofree char *target = url_target(request->url);
    return g_strdup_printf("%d %" G_GUINT64_FORMAT " %zu %s", request->method, request->position,
                           request->length, target);
}

static gboolean check_not_given_up(Client *client, const Request *request, GError **error)
{
    g_autofree char *key = request_key(request);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    Failure *failure = g_hash_table_lookup(client->failures, key);
    if (!failure || is_forgotten(key, failure, NULL))
        return TRUE;
    return source_refuse(error, EIO, "%s", failure->message);
}

static gboolean give_up(Client *client, const Request *request, const char *message, GError **error)
{
    Failure *failure = g_new(Failure, 1);
    *failure = (Failure){g_get_monotonic_time() + FAILURE_MEMORY, g_strdup(message)};
    g_set_error_literal(error, SOURCE_ERROR, EIO, message);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&client->lock);
    g_hash_table_insert(client->failures, request_key(request), failure);
    return FALSE;
}

/* Or NULL, if a passing fault is worth another attempt. */
static char *reason_to_give_up(const Client *client, guint attempt, const Reply *reply,
                               const GError *fault)
{
    if (attempt == client->patience.attempts)
        return g_strdup_printf("%s; gave up after %u attempts", fault->message, attempt);
    if (reply->retry_after > MAX_RETRY_AFTER_SECONDS)
        return g_strdup_printf("%s, and asks to be left alone for %" G_GINT64_FORMAT " seconds",
                               fault->message, reply->retry_after);
    return NULL;
}

/* Tries the candidates that have not been refused, from the one that was accepted last. Leaves
 * *fault as it is if there are none. */
static gboolean try_candidates(const Caller *caller, Attempt attempt, const GPtrArray *candidates,
                               GHashTable *refused, Reply *reply, GError **fault)
{
    guint first = g_atomic_int_get(caller->token_choice);
    for (guint i = 0; i < candidates->len; i++) {
        guint choice = (first + i) % candidates->len;
        const char *text = candidates->pdata[choice];
        if (!g_hash_table_add(refused, g_strdup(text)))
            continue;
        g_clear_error(fault);
        attempt.login.bearer = *text ? text : NULL;
        gboolean ok = attempt_run(&attempt, reply, fault);
        if (ok || (*fault)->code != EACCES) {
            g_atomic_int_set(caller->token_choice, choice);
            return ok;
        }
    }
    return FALSE;
}

/* A refusal may come from a token that has been renewed since, or was just being written. So it
 * counts only if the tokens are the same a moment later. */
static gboolean run_with_token(const Caller *caller, Attempt attempt, Reply *reply, GError **error)
{
    g_autoptr(GHashTable) refused = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GError) fault = NULL;
    for (gboolean is_last = FALSE;; is_last = TRUE) {
        g_autofree char *hint = NULL;
        g_autoptr(GPtrArray) candidates = token_candidates(caller->token, &hint);
        if (try_candidates(caller, attempt, candidates, refused, reply, &fault))
            return TRUE;
        if (fault && fault->code != EACCES) {
            g_propagate_error(error, g_steal_pointer(&fault));
            return FALSE;
        }
        if (is_last)
            return source_refuse(error, EACCES, "%s%s%s", fault ? fault->message : "",
                                 fault ? "; " : "", hint);
        if (!pause_for(caller->client->patience.first_pause, attempt.cancel, error))
            return FALSE;
    }
}

gboolean client_send(const Caller *caller, const Request *request, const Digest *route,
                     Reply *reply, Cancel *cancel, GError **error)
{
    Client *client = caller->client;
    reply_clear(reply);
    if (!check_not_given_up(client, request, error))
        return FALSE;
    Attempt attempt = {client->servers, client->routes,        request, route,
                       caller->login,   caller->asks_director, cancel};
    GTimeSpan backoff = client->patience.first_pause;
    for (guint count = 1;; count++, backoff *= 2) {
        g_autoptr(GError) fault = NULL;
        if (caller->token ? run_with_token(caller, attempt, reply, &fault)
                          : attempt_run(&attempt, reply, &fault))
            return TRUE;
        if (fault->code != EAGAIN) {
            g_propagate_error(error, g_steal_pointer(&fault));
            return FALSE;
        }
        g_autofree char *reason = reason_to_give_up(client, count, reply, fault);
        if (reason)
            return give_up(client, request, reason, error);
        /* Requests that failed together should not come back together. */
        GTimeSpan pause = (GTimeSpan)((double)backoff * g_random_double_range(0.5, 1));
        if (!pause_for(reply->retry_after * G_TIME_SPAN_SECOND + pause, cancel, error))
            return FALSE;
    }
}
