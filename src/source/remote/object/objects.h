/* The files of one remote source, as objects: the ways to reach them, and to tell their versions.
 */
#pragma once

#include "source/remote/http/client.h"
#include "source/remote/object/batches.h"
#include "source/remote/object/facts.h"
#include "source/remote/object/notes.h"

typedef enum {
    SERVICE_WEB,
    SERVICE_S3,
    SERVICE_FEDERATION,
} Service;

/* Where the facts of a version come from. The first file that has any decides it for the source. */
typedef enum {
    BASIS_UNKNOWN,
    BASIS_HEADERS,    /* each reply to a GET */
    BASIS_PROPERTIES, /* PROPFIND */
} Basis;

/* Which entries of a listing give the version that the file itself would. */
typedef enum {
    TRUST_UNKNOWN,
    TRUST_WITH_ETAG,
    TRUST_WITHOUT_ETAG,
    TRUST_NONE,
} Trust;

/* Only the atomic fields change once it is made. */
typedef struct {
    Service service;
    Rule rule;
    Caller caller;
    gint basis;        /* atomic */
    gint trust;        /* atomic */
    gint token_choice; /* atomic; the caller's */

    gboolean is_borrower; /* of these, and of the caller's client */
    Token *token;         /* or NULL */
    Batches *batches;
    Notes *notes;
} Objects;

/* Borrows what the login points to. A lender, which may be NULL, is of the same service and
 * options. ca_file takes the place of that in the options. */
Objects *objects_new(Service service, const SourceOptions *options, const char *ca_file,
                     Login login, const Objects *lender, GError **error);
void objects_free(Objects *objects);

void objects_tidy(Objects *objects);

typedef struct {
    Url *url;
    Digest identity;
} Object;

/* Takes the URL, and is known by it. */
Object *object_new(Url *url);
void object_free(Object *object);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Object, object_free)

/* The route for client_send(), for a request that needs this version, or with NULL any. A web
 * server may lead elsewhere at any time, as from latest.hipo, and that is a change of the file. So
 * there a route holds for one version. In a federation it holds for the file. */
const Digest *object_route(const Objects *objects, const Object *object, const Digest *version);
