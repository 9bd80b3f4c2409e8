/* Follows redirects. libcurl would pass a session token on to any host, and in old versions a
 * password to any port. */
#include "source/remote/http/attempt.h"

#include <errno.h>

#include "source/backend.h"
#include "source/remote/http/redirect.h"

#define MAX_REDIRECTS 10

typedef struct {
    const Attempt *attempt;
    Reply *reply;
    guint redirects; /* so far */
} Walk;

static gboolean send_to(Walk *walk, const Url *url, gboolean has_login, GError **error)
{
    const Attempt *attempt = walk->attempt;
    Request request = *attempt->request;
    request.url = url;
    return servers_send(attempt->servers, &request, has_login ? &attempt->login : &(Login){0},
                        walk->reply, attempt->cancel, error);
}

/* Judges a reply that is no redirect. */
static gboolean arrive(Walk *walk, const Url *url, gboolean has_login, GError **error)
{
    const Attempt *attempt = walk->attempt;
    if (reply_has_content(walk->reply) && walk->redirects > 0 && attempt->route)
        routes_add(attempt->routes, attempt->route, attempt->request->method, url, has_login);
    return reply_check(walk->reply, error);
}

/* An XRootD redirector sends a listing on to one data server, which knows only its own files. */
static gboolean check_is_whole(const Walk *walk, const Url *from, const Url *to, GError **error)
{
    if (walk->attempt->request->method != METHOD_LIST || !walk->reply->is_from_xrootd ||
        g_str_equal(from->origin, to->origin))
        return TRUE;
    return source_refuse(
        error, EIO,
        "an XRootD redirector lists the files of only one data server, so some could be "
        "missing; give a list of the files' URLs with -o list, or a data server's own URL if you "
        "know that it has them all (one of the servers is %s)",
        to->origin);
}

static gboolean follow(Walk *walk, const Url *start, gboolean has_login, GError **error)
{
    g_autoptr(Url) url = url_copy(start);
    while (send_to(walk, url, has_login, error)) {
        if (!reply_is_redirect(walk->reply))
            return arrive(walk, url, has_login, error);
        if (walk->redirects++ == MAX_REDIRECTS)
            return source_refuse(error, EIO, "the server redirects more than %d times",
                                 MAX_REDIRECTS);
        g_autoptr(Url) next = redirect_target(url, walk->reply, error);
        if (!next || !check_is_whole(walk, url, next, error))
            return FALSE;
        has_login = has_login && g_str_equal(next->origin, url->origin);
        url_free(url);
        url = g_steal_pointer(&next);
    }
    return FALSE;
}

/* Of several faults, a refusal says more than a server that is down. */
static gboolean try_choices(Walk *walk, const GPtrArray *choices, gboolean has_login,
                            GError **error)
{
    g_autoptr(GError) kept = NULL;
    for (guint i = 0; i < choices->len && !cancel_is_requested(walk->attempt->cancel); i++) {
        Url *url = choices->pdata[i];
        /* The director repeats the token in the query, where it would outlive its renewal. */
        if (walk->attempt->login.bearer)
            url_drop_token(url);
        g_autoptr(GError) fault = NULL;
        walk->redirects = 1;
        if (follow(walk, url, has_login, &fault))
            return TRUE;
        g_prefix_error(&fault, "%s: ", url->origin);
        if (!kept || (kept->code == EAGAIN && fault->code != EAGAIN)) {
            g_clear_error(&kept);
            kept = g_steal_pointer(&fault);
        }
    }
    if (cancel_is_requested(walk->attempt->cancel))
        return source_fail(error, EINTR);
    g_propagate_error(error, g_steal_pointer(&kept));
    return FALSE;
}

static gboolean are_unreachable(const Walk *walk, const GPtrArray *choices)
{
    for (guint i = 0; i < choices->len; i++)
        if (!servers_is_unreachable(walk->attempt->servers, choices->pdata[i]))
            return FALSE;
    return TRUE;
}

/* An origin behind a broker accepts no connections, but caches pass a PROPFIND on to it. The
 * director names them in answer to a GET. */
static gboolean try_caches(Walk *walk, gboolean has_login, GError **error)
{
    Attempt get = *walk->attempt;
    const Url *url = get.request->url;
    get.request = &(Request){url, METHOD_GET};
    if (!send_to(&(Walk){&get, walk->reply}, url, has_login, error))
        return FALSE;
    if (!reply_is_redirect(walk->reply))
        return reply_check(walk->reply, error); /* Content is then found to be no listing. */
    g_autoptr(GPtrArray) caches = redirect_choices(url, walk->reply, get.servers, error);
    return caches && try_choices(walk, caches, has_login, error);
}

/* No redirect leaves TLS, so it is enough to look at the director's URL. */
static gboolean ask_director(Walk *walk, GError **error)
{
    const Url *url = walk->attempt->request->url;
    gboolean has_login = url_is_tls(url);
    if (!send_to(walk, url, has_login, error))
        return FALSE;
    if (!reply_is_redirect(walk->reply))
        return arrive(walk, url, has_login, error);
    g_autoptr(GPtrArray) choices =
        redirect_choices(url, walk->reply, walk->attempt->servers, error);
    if (!choices)
        return FALSE;
    if (walk->attempt->request->method == METHOD_GET)
        return try_choices(walk, choices, has_login, error);

    if (!are_unreachable(walk, choices)) {
        gboolean ok = try_choices(walk, choices, has_login, error);
        if (ok || !are_unreachable(walk, choices))
            return ok;
        g_clear_error(error);
        g_message("the origin %s cannot be reached, so hipofs asks the caches; if their times for "
                  "a file differ, so that it seems to have changed, use -o immutable",
                  ((Url *)choices->pdata[0])->origin);
    }
    if (try_caches(walk, has_login, error))
        return TRUE;
    g_prefix_error(error, "the origin cannot be reached, so the caches were asked: ");
    return FALSE;
}

static gboolean take_route(const Attempt *attempt, Reply *reply)
{
    gboolean has_login = FALSE;
    g_autoptr(Url) url =
        routes_find(attempt->routes, attempt->route, attempt->request->method, &has_login);
    if (!url)
        return FALSE;
    gboolean arrived = follow(&(Walk){attempt, reply}, url, has_login, NULL);
    if (!arrived && !cancel_is_requested(attempt->cancel))
        routes_forget(attempt->routes, attempt->route);
    reply->took_route = arrived;
    return arrived;
}

gboolean attempt_run(const Attempt *attempt, Reply *reply, GError **error)
{
    /* A route could lead a listing past a redirector unnoticed. */
    if (attempt->route && attempt->request->method != METHOD_LIST && take_route(attempt, reply))
        return TRUE;
    Walk walk = {attempt, reply};
    return attempt->asks_director ? ask_director(&walk, error)
                                  : follow(&walk, attempt->request->url, TRUE, error);
}
