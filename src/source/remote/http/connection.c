/* Drives libcurl through one request. Each easy handle has a multi handle of its own, which keeps
 * its sockets open and lets the waiting thread look at its Cancel. */
#include "source/remote/http/connection.h"

#include <curl/curl.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "source/backend.h"

#define RECEIVE_BUFFER_BYTES (128L << 10)
#define CONNECT_SECONDS 15L
#define STALL_BYTES_PER_SECOND 256L
#define MAX_DOCUMENT_BYTES ((gsize)64 << 20) /* some 100,000 entries of a WebDAV directory */
#define MAX_COMPLAINT_BYTES ((gsize)64 << 10)

struct Connection {
    const ConnectionOptions *options;
    CURLM *multi;
    CURL *easy;
    char detail[CURL_ERROR_SIZE];
    /* The system's bundle of authorities costs each connection some 30 ms and 1 MB, and a directory
     * of them next to nothing. So the bundle is left out until the directory has failed. */
    gboolean skips_bundle;
    const char *bundle; /* in place of libcurl's own; or NULL */

    /* Of the request in flight */
    const Request *request;
    Reply *reply;
    struct curl_slist *headers;
};

static gboolean has_default_ca_directory(CURL *easy G_GNUC_UNUSED)
{
    char *directory = NULL;
#if CURL_AT_LEAST_VERSION(7, 84, 0)
    curl_easy_getinfo(easy, CURLINFO_CAPATH, &directory);
#endif
    return directory != NULL;
}

/* A libcurl that was built for another system, as the wheel's is, names a bundle that is missing
 * here. Returns this system's then, and otherwise NULL. */
static const char *substitute_bundle(void)
{
    static const char *const bundles[] = {
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* Red Hat */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
    };
    const char *own = curl_version_info(CURLVERSION_NOW)->cainfo;
    if (!own || g_file_test(own, G_FILE_TEST_EXISTS))
        return NULL;
    for (gsize i = 0; i < G_N_ELEMENTS(bundles); i++)
        if (g_file_test(bundles[i], G_FILE_TEST_EXISTS))
            return bundles[i];
    return NULL;
}

Connection *connection_new(const ConnectionOptions *options)
{
    Connection *connection = g_new0(Connection, 1);
    connection->options = options;
    connection->multi = curl_multi_init();
    connection->easy = curl_easy_init();
    connection->bundle = substitute_bundle();
    connection->skips_bundle =
        !options->ca_file && (options->ca_directory || has_default_ca_directory(connection->easy));
    return connection;
}

void connection_free(Connection *connection)
{
    curl_easy_cleanup(connection->easy);
    curl_multi_cleanup(connection->multi);
    g_free(connection);
}

static size_t on_header(char *bytes, size_t one, size_t length, void *data)
{
    Connection *connection = data;
    g_autofree char *line = g_strndup(bytes, one * length);
    char *colon = strchr(line, ':');
    if (g_str_has_prefix(line, "HTTP/")) {
        /* What came before was a proxy's or an interim reply. */
        reply_clear(connection->reply);
        connection->reply->document = g_string_new(NULL);
    } else if (colon) {
        *colon = '\0';
        reply_note_header(connection->reply, line, g_strstrip(colon + 1));
    }
    return length;
}

static size_t on_body(char *bytes, size_t one, size_t count, void *data)
{
    Connection *connection = data;
    const Request *request = connection->request;
    Reply *reply = connection->reply;
    gsize length = one * count;

    curl_easy_getinfo(connection->easy, CURLINFO_RESPONSE_CODE, &reply->status);
    gboolean is_content = reply_has_content(reply);
    if (is_content && request->bytes) {
        reply->overflowed = length > request->length - reply->received;
        if (reply->overflowed)
            return 0;
        memcpy(request->bytes + reply->received, bytes, length);
        reply->received += length;
    } else {
        gsize limit = is_content ? MAX_DOCUMENT_BYTES : MAX_COMPLAINT_BYTES;
        reply->overflowed = length > limit - reply->document->len;
        if (reply->overflowed)
            return 0;
        g_string_append_len(reply->document, bytes, (gssize)length);
    }
    return length;
}

/* A COMMAND must not inherit the connection. */
static int on_socket(void *data G_GNUC_UNUSED, curl_socket_t socket,
                     curlsocktype purpose G_GNUC_UNUSED)
{
    return fcntl(socket, F_SETFD, FD_CLOEXEC) == 0 ? CURL_SOCKOPT_OK : CURL_SOCKOPT_ERROR;
}

static void set_transport(Connection *connection)
{
    CURL *easy = connection->easy;
    const ConnectionOptions *options = connection->options;
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "hipofs/" HIPOFS_VERSION);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* With one request on a connection, HTTP/2 would only add its flow control. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, RECEIVE_BUFFER_BYTES);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_TIME, options->stall_seconds);
    curl_easy_setopt(easy, CURLOPT_LOW_SPEED_LIMIT, STALL_BYTES_PER_SECOND);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, connection->detail);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, connection);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, connection);
    if (options->ca_file || connection->skips_bundle)
        curl_easy_setopt(easy, CURLOPT_CAINFO, options->ca_file);
    else if (connection->bundle)
        curl_easy_setopt(easy, CURLOPT_CAINFO, connection->bundle);
    if (options->ca_directory)
        curl_easy_setopt(easy, CURLOPT_CAPATH, options->ca_directory);
}

static void add_header(Connection *connection, const char *start, const char *rest)
{
    g_autofree char *line = g_strconcat(start, rest, NULL);
    connection->headers = curl_slist_append(connection->headers, line);
}

/* Proxies rewrite Range, so it stays out of the signature. */
static void set_login(Connection *connection, const Url *url, const Login *login)
{
    if (login->key) {
        g_autoptr(GPtrArray) lines =
            sigv4_headers(login->key, url, NULL, g_get_real_time() / G_USEC_PER_SEC);
        for (guint i = 0; i < lines->len; i++)
            add_header(connection, lines->pdata[i], NULL);
    } else if (login->user) {
        curl_easy_setopt(connection->easy, CURLOPT_USERNAME, login->user);
        curl_easy_setopt(connection->easy, CURLOPT_PASSWORD, login->password);
    } else if (login->bearer) {
        add_header(connection, "Authorization: Bearer ", login->bearer);
    }
}

static void set_request(Connection *connection, const Request *request, const Login *login)
{
    CURL *easy = connection->easy;
    g_autofree char *target = url_target(request->url);
    curl_easy_setopt(easy, CURLOPT_URL, target);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L); /* "." and ".." are plain text in a key */
    if (request->method != METHOD_GET) {
        curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, "PROPFIND");
        add_header(connection, "Depth: ", request->method == METHOD_LIST ? "1" : "0");
    }
    if (request->bytes) {
        g_autofree char *range =
            g_strdup_printf("%" G_GUINT64_FORMAT "-%" G_GUINT64_FORMAT, request->position,
                            request->position + request->length - 1);
        curl_easy_setopt(easy, CURLOPT_RANGE, range);
    }
    if (request->condition)
        add_header(connection, request->condition, NULL);
    add_header(connection, "Accept-Encoding: identity", NULL);
    set_login(connection, request->url, login);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, connection->headers);
}

/* Gives CURLE_ABORTED_BY_CALLBACK if it is cancelled. */
static CURLcode transfer(Connection *connection, Cancel *cancel)
{
    while (!cancel_is_requested(cancel)) {
        int count = 0;
        if (curl_multi_perform(connection->multi, &count) != CURLM_OK)
            return CURLE_FAILED_INIT;
        const CURLMsg *done = curl_multi_info_read(connection->multi, &count);
        if (done)
            return done->data.result;
        if (curl_multi_poll(connection->multi, NULL, 0, CANCEL_POLL_US / G_TIME_SPAN_MILLISECOND,
                            NULL) != CURLM_OK)
            return CURLE_FAILED_INIT;
    }
    return CURLE_ABORTED_BY_CALLBACK;
}

static void finish_reply(Connection *connection, Reply *reply)
{
    char *location = NULL;
    curl_off_t retry_after = 0;
    curl_easy_getinfo(connection->easy, CURLINFO_RESPONSE_CODE, &reply->status);
    curl_easy_getinfo(connection->easy, CURLINFO_REDIRECT_URL, &location);
    curl_easy_getinfo(connection->easy, CURLINFO_RETRY_AFTER, &retry_after);
    reply->location = g_strdup(location);
    reply->modified = parse_time(reply->modified_text);
    reply->retry_after = CLAMP(retry_after, 0, G_MAXINT32);
}

/* libcurl's detailed text may quote a URL or a reply. It is passed on for certificates alone. */
static gboolean fail_transfer(Connection *connection, CURLcode result, GError **error)
{
    switch (result) {
    case CURLE_ABORTED_BY_CALLBACK:
        return source_fail(error, EINTR);
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return source_refuse(
            error, EIO,
            "cannot verify the server's certificate: %s (ca_file= names the authorities "
            "to trust)",
            connection->detail);
    case CURLE_OPERATION_TIMEDOUT:
        return source_refuse(error, EAGAIN, "the server has stalled");
    case CURLE_PARTIAL_FILE:
        return source_refuse(error, EAGAIN, "the server sent a short body");
    case CURLE_COULDNT_CONNECT:
        return source_refuse(error, EAGAIN, "cannot connect to the server");
    case CURLE_GOT_NOTHING:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return source_refuse(error, EAGAIN, "the connection to the server broke");
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_WEIRD_SERVER_REPLY:
        return source_refuse(error, EIO, "the server's reply is not valid HTTP");
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_PROXY:
    case CURLE_SSL_CONNECT_ERROR:
        return source_refuse(error, EAGAIN, "%s", curl_easy_strerror(result));
    default:
        return source_refuse(error, EIO, "%s", curl_easy_strerror(result));
    }
}

static CURLcode exchange(Connection *connection, const Request *request, const Login *login,
                         Reply *reply, Cancel *cancel)
{
    reply_clear(reply);
    reply->document = g_string_new(NULL);
    connection->request = request;
    connection->reply = reply;
    set_transport(connection);
    set_request(connection, request, login);
    curl_multi_add_handle(connection->multi, connection->easy);
    CURLcode result = transfer(connection, cancel);
    finish_reply(connection, reply);
    curl_multi_remove_handle(connection->multi, connection->easy);
    curl_easy_reset(connection->easy); /* so that no login passes to the next request */
    g_clear_pointer(&connection->headers, curl_slist_free_all);
    return result;
}

gboolean connection_send(Connection *connection, const Request *request, const Login *login,
                         Reply *reply, Cancel *cancel, GError **error)
{
    if (!connection->multi || !connection->easy)
        return source_refuse(error, EIO, "libcurl cannot start a transfer");

    CURLcode result = exchange(connection, request, login, reply, cancel);
    if (connection->skips_bundle &&
        (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)) {
        connection->skips_bundle = FALSE;
        result = exchange(connection, request, login, reply, cancel);
    }
    if (result != CURLE_OK && !reply->overflowed)
        return fail_transfer(connection, result, error);
    if (reply->overflowed && !request->bytes && reply_has_content(reply))
        return source_refuse(error, EIO, "the server's reply is longer than 64 MiB");
    /* Without a true Content-Length, libcurl takes a body that ends early for a whole one. */
    if (request->bytes && reply_has_content(reply) && reply->has_range && !reply->is_encoded &&
        !reply->overflowed && reply->received < reply->length)
        return fail_transfer(connection, CURLE_PARTIAL_FILE, error);
    return TRUE;
}
