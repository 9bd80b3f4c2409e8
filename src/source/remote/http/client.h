/* An HTTP client for many threads and sources: follows redirects, and tries again. */
#pragma once

#include "source/remote/http/servers.h"
#include "source/remote/http/token.h"

typedef struct Client Client;

/* How one source uses a client. It borrows all that it points to. */
typedef struct {
    Client *client;
    Login login;            /* without a bearer */
    const Token *token;     /* gives the bearer, or is NULL */
    gint *token_choice;     /* atomic; which of token_candidates() was accepted last */
    gboolean asks_director; /* its URLs are those of a Pelican director */
} Caller;

/* As servers_new(). */
Client *client_new(const char *ca_file, Patience patience, GError **error);
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* As attempt_run(), but a fault that may pass is tried again, and then becomes EIO. A request that
 * was given up fails at once for the next second. Requests with the same route, which may be NULL,
 * go straight to where the first was redirected. */
gboolean client_send(const Caller *caller, const Request *request, const Digest *route,
                     Reply *reply, Cancel *cancel, GError **error);

/* For a route that has led to something other than was expected. */
void client_forget(Client *client, const Digest *route);

void client_tidy(Client *client);
