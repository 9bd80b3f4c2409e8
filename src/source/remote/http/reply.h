/* A server's reply, and what its status and headers mean. */
#pragma once

#include <glib.h>

/* What a server sends may repeat a secret, so none of these strings belongs in a message as is. */
typedef struct {
    long status;
    char *etag;          /* or NULL, like all strings here */
    char *modified_text; /* Last-Modified */
    char *location;      /* absolute */
    char *links;         /* all Link headers, joined by commas */
    char *bucket_region; /* which S3 names when it was asked in another */
    gboolean is_encoded; /* the body is not the object's own bytes */
    gboolean is_web_page;
    gboolean is_from_xrootd;
    gint64 modified;       /* seconds since 1970, or -1 */
    gint64 date;           /* the server's time, or -1 */
    gint64 age;            /* seconds for which a cache has held the reply */
    gint64 retry_after;    /* seconds, or 0 */
    gint64 quota_reset;    /* seconds until a rate limit lets up, or 0 */
    gint64 content_length; /* or -1 */

    gboolean has_range; /* a Content-Range gave the next three */
    guint64 position;
    guint64 length;
    guint64 size;

    gsize received;      /* into the request's bytes */
    GString *document;   /* any other body */
    gboolean overflowed; /* the body was longer than there was room for, and was abandoned */

    gboolean took_route; /* it came from where an earlier request was redirected */
} Reply;

/* Also prepares a zeroed Reply for its next use. */
void reply_clear(Reply *reply);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Reply, reply_clear)

void reply_note_header(Reply *reply, const char *name, const char *value);

/* Whether the body is what was asked for, and not a complaint. */
gboolean reply_has_content(const Reply *reply);

/* Whether the server wants fewer requests. */
gboolean reply_is_throttled(const Reply *reply);

/* The time at the server in seconds since 1970, or ours if it does not tell. */
gint64 reply_now(const Reply *reply);

/* Succeeds for content, and for a range or a condition that does not fit the object: 412 or 416.
 * Fails with EACCES, ENOENT, ENOTSUP for a method, EAGAIN for a fault that may pass, or EIO. */
gboolean reply_check(const Reply *reply, GError **error);

/* Each gives -1 for anything else. A time is an HTTP date, and becomes seconds since 1970. */
gint64 parse_count(const char *text);
gint64 parse_time(const char *text);
