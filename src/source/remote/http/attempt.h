/* One attempt at a request: to its last server, through any redirects. */
#pragma once

#include "source/remote/http/routes.h"
#include "source/remote/http/servers.h"

typedef struct {
    Servers *servers;
    Routes *routes;
    const Request *request;
    const Digest *route; /* under which to remember a redirect, or NULL to ask afresh */
    Login login;
    gboolean asks_director; /* the request's URL is that of a Pelican director */
    Cancel *cancel;
} Attempt;

/* Succeeds or fails as reply_check() does for the last reply. The login goes to the origin of the
 * request's URL alone; if that is a director, also to the servers that it names, and over TLS
 * alone. A route that fails is forgotten, and the request is made afresh. A listing that XRootD
 * redirects to another server fails with EIO. */
gboolean attempt_run(const Attempt *attempt, Reply *reply, GError **error);
