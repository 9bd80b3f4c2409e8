/* Where a bearer token is to be found. It is read anew for each request, as it may be renewed. */
#pragma once

#include <glib.h>

/* Immutable. */
typedef struct Token Token;

/* The token in this file. */
Token *token_new(const char *path);

/* The tokens that Pelican's client would find: by the WLCG's rules, and then HTCondor's. */
Token *token_discover(void);

void token_free(Token *token);

/* The strings to offer a server, in order. For a discovered token the first is "", which stands for
 * none, as the data may be public. *hint is what to tell the user if all are refused, or if there
 * are none. It quotes no token. */
GPtrArray *token_candidates(const Token *token, char **hint);
