/* Reads the headers and the status of a reply. */
#include "source/remote/http/reply.h"

#include <curl/curl.h>
#include <errno.h>
#include <string.h>

#include "source/backend.h"

void reply_clear(Reply *reply)
{
    g_free(reply->etag);
    g_free(reply->modified_text);
    g_free(reply->location);
    g_free(reply->links);
    g_free(reply->bucket_region);
    if (reply->document)
        g_string_free(reply->document, TRUE);
    *reply = (Reply){.modified = -1, .date = -1, .content_length = -1};
}

gint64 parse_count(const char *text)
{
    guint64 count = 0;
    return g_ascii_string_to_unsigned(text, 10, 0, G_MAXINT64, &count, NULL) ? (gint64)count : -1;
}

gint64 parse_time(const char *text)
{
    return text ? curl_getdate(text, NULL) : -1;
}

/* "bytes FIRST-LAST/SIZE" */
static gboolean parse_range(Reply *reply, const char *value)
{
    g_auto(GStrv) words = g_strsplit_set(value, " -/", 5);
    if (g_strv_length(words) != 4 || g_ascii_strcasecmp(words[0], "bytes") != 0)
        return FALSE;
    gint64 first = parse_count(words[1]);
    gint64 last = parse_count(words[2]);
    gint64 size = parse_count(words[3]);
    if (first < 0 || last < first || size <= last)
        return FALSE;
    reply->position = first;
    reply->length = last - first + 1;
    reply->size = size;
    return TRUE;
}

static gboolean same_word(const char *a, const char *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

/* Some servers repeat "aws-chunked" from the upload, though they have long undone it. */
static gboolean changes_bytes(const char *encoding)
{
    return *encoding && !same_word(encoding, "identity") && !same_word(encoding, "chunked") &&
           !same_word(encoding, "aws-chunked");
}

static void replace_text(char **text, const char *value)
{
    g_free(*text);
    *text = *value ? g_strdup(value) : NULL;
}

/* RateLimit is a draft, in which one quota has been "remaining=0, reset=7" and "name";r=0;t=7. */
static gint64 parse_quota_reset(const char *value)
{
    g_autoptr(GRegex) pattern = g_regex_new(
        "(?:\\breset|(?:^|,)(?=[^,]*; *r=0\\b)[^,]*; *t)=(\\d{1,9})\\b", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *seconds =
        g_regex_match(pattern, value, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    return seconds ? parse_count(seconds) : 0;
}

static void add_links(Reply *reply, const char *value)
{
    g_autofree char *before = reply->links;
    reply->links = g_strjoin(",", before ? before : "", value, NULL);
}

void reply_note_header(Reply *reply, const char *name, const char *value)
{
    if (same_word(name, "ETag"))
        replace_text(&reply->etag, value);
    else if (same_word(name, "Last-Modified"))
        replace_text(&reply->modified_text, value);
    else if (same_word(name, "Date"))
        reply->date = parse_time(value);
    else if (same_word(name, "Age"))
        reply->age = CLAMP(parse_count(value), 0, G_MAXINT32);
    else if (same_word(name, "Content-Length"))
        reply->content_length = parse_count(value);
    else if (same_word(name, "Content-Range"))
        reply->has_range = parse_range(reply, value);
    else if (same_word(name, "Content-Encoding") || same_word(name, "Transfer-Encoding"))
        reply->is_encoded |= changes_bytes(value);
    else if (same_word(name, "Content-Type"))
        reply->is_web_page = g_str_has_prefix(value, "text/html");
    else if (same_word(name, "Link"))
        add_links(reply, value);
    else if (same_word(name, "Server")) /* "XrootD/v5.9.1", and "XRootD" from version 6 on */
        reply->is_from_xrootd = g_ascii_strncasecmp(value, "xrootd", strlen("xrootd")) == 0;
    else if (same_word(name, "RateLimit"))
        reply->quota_reset = parse_quota_reset(value);
    else if (same_word(name, "RateLimit-Reset"))
        reply->quota_reset = CLAMP(parse_count(value), 0, G_MAXINT32);
    else if (same_word(name, "x-amz-bucket-region"))
        replace_text(&reply->bucket_region, value);
}

gboolean reply_has_content(const Reply *reply)
{
    return reply->status == 200 || reply->status == 206 || reply->status == 207;
}

gint64 reply_now(const Reply *reply)
{
    return reply->date >= 0 ? reply->date + reply->age : g_get_real_time() / G_USEC_PER_SEC;
}

/* The one word by which S3 names a fault, or NULL. The rest of its reply quotes the request. */
static char *s3_error_code(const Reply *reply)
{
    g_autoptr(GRegex) pattern = g_regex_new("<Code>([A-Za-z]{1,48})</Code>", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(pattern, reply->document->str, 0, &match) ? g_match_info_fetch(match, 1)
                                                                   : NULL;
}

gboolean reply_is_throttled(const Reply *reply)
{
    g_autofree char *s3_code = reply->status == 503 ? s3_error_code(reply) : NULL;
    return reply->status == 429 || g_strcmp0(s3_code, "SlowDown") == 0;
}

static int status_errno(long status, const char *s3_code)
{
    static const char *const refusals[] = {"ExpiredToken", "InvalidToken", NULL}; /* sent as 400 */
    if (status == 401 || status == 403 || (s3_code && g_strv_contains(refusals, s3_code)))
        return EACCES;
    if (status == 404 || status == 410)
        return ENOENT;
    if (status == 405 || status == 501)
        return ENOTSUP;
    gboolean lasts = status == 505 || status == 508 || status == 510 || status == 511;
    return status == 408 || (status >= 500 && !lasts) ? EAGAIN : EIO;
}

gboolean reply_check(const Reply *reply, GError **error)
{
    long status = reply->status;
    if (reply_has_content(reply) || status == 412 || status == 416)
        return TRUE;

    g_autofree char *s3_code = s3_error_code(reply);
    int code = status_errno(status, s3_code);
    g_autoptr(GString) message = g_string_new(NULL);
    if (code == EACCES || code == ENOENT)
        g_string_printf(message, "%s: ", g_strerror(code));
    g_string_append_printf(message, "the server answered %ld", status);
    if (s3_code)
        g_string_append_printf(message, " (%s)", s3_code);
    if (code == EIO && reply->bucket_region &&
        g_regex_match_simple("^[a-z0-9-]{1,32}$", reply->bucket_region, G_REGEX_RAW, 0))
        g_string_append_printf(message, "; the bucket needs AWS_REGION=%s", reply->bucket_region);
    return source_refuse(error, code, "%s", message->str);
}
