/* Giving up on a server that never answers or always refuses, with less patience than a mount has.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "source/remote/object/objects.h"

static gint skipped_seconds; /* atomic */

/* Takes the place of the C library's, for libcurl too. */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += g_atomic_int_get(&skipped_seconds);
    return result;
}

/* The kernel completes connections to it, and nobody reads from them. */
typedef struct {
    int socket;
    Url *url;
    Cancel cancel;
} Silent;

static int open_silent(void **state)
{
    Silent *silent = *state = g_new0(Silent, 1);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    silent->socket = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(silent->socket, (struct sockaddr *)&address, length) || listen(silent->socket, 8) ||
        getsockname(silent->socket, (struct sockaddr *)&address, &length))
        return -1;
    g_autofree char *text = g_strdup_printf("http://127.0.0.1:%d/f", ntohs(address.sin_port));
    silent->url = url_parse(text, NULL);
    return clearenv(); /* of proxies */
}

static int close_silent(void **state)
{
    g_autofree Silent *silent = *state;
    url_free(silent->url);
    return close(silent->socket);
}

static GError *error_of_request(Silent *silent, Patience patience)
{
    g_autoptr(Client) client = client_new(NULL, patience, NULL);
    g_auto(Reply) reply = {0};
    GError *error = NULL;
    assert_false(client_send(&(Caller){client}, &(Request){silent->url}, NULL, &reply,
                             &silent->cancel, &error));
    return error;
}

static void stall_is_retried_and_then_an_error(void **state)
{
    g_autoptr(GError) error = error_of_request(*state, (Patience){2, 1, 1, 1});
    assert_int_equal(error->code, EIO);
    assert_string_equal(error->message, "the server has stalled; gave up after 2 attempts");
}

static gpointer cancel_once_connected(gpointer data)
{
    Silent *silent = data;
    int connection = accept(silent->socket, NULL, NULL);
    cancel_request(&silent->cancel);
    return GINT_TO_POINTER(connection);
}

static void cancel_ends_a_stalled_request(void **state)
{
    GThread *thread = g_thread_new("cancel", cancel_once_connected, *state);
    g_autoptr(GError) error = error_of_request(*state, (Patience){1, 1, 3600, 3600});
    close(GPOINTER_TO_INT(g_thread_join(thread)));
    assert_int_equal(error->code, EINTR);
}

static gpointer hang_up_and_cancel(gpointer data)
{
    Silent *silent = data;
    close(accept(silent->socket, NULL, NULL));
    g_usleep(2 * CANCEL_POLL_US);
    cancel_request(&silent->cancel);
    return NULL;
}

static void cancel_ends_the_pause_between_attempts(void **state)
{
    GThread *thread = g_thread_new("cancel", hang_up_and_cancel, *state);
    g_autoptr(GError) error = error_of_request(*state, (Patience){2, G_TIME_SPAN_HOUR, 3600, 3600});
    g_thread_join(thread);
    assert_int_equal(error->code, EINTR);
}

/* Until the client hangs up. */
static gpointer refuse_for_rate(gpointer data)
{
    static const char reply[] = "HTTP/1.1 429 Too Many Requests\r\nContent-Length: 0\r\n\r\n";
    int connection = accept(((Silent *)data)->socket, NULL, NULL);
    char request[1024];
    int count = 0;
    while (read(connection, request, sizeof request) > 0 &&
           send(connection, reply, strlen(reply), MSG_NOSIGNAL) > 0)
        count++;
    close(connection);
    return GINT_TO_POINTER(count);
}

static void rate_limit_outlasts_the_attempts_but_not_the_patience(void **state)
{
    GThread *thread = g_thread_new("refuse", refuse_for_rate, *state);
    g_autoptr(GError) error = error_of_request(*state, (Patience){1, 1, 3600, 2});
    assert_in_range(GPOINTER_TO_INT(g_thread_join(thread)), 2, 8);
    assert_int_equal(error->code, EIO);
    assert_non_null(strstr(error->message, "limits the rate of requests"));
}

/* Answers after 90 seconds, unless the client has hung up by then. */
static gpointer answer_late(gpointer data)
{
    static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    Silent *silent = data;
    int connection = accept(silent->socket, NULL, NULL);
    char request[1024];
    gboolean is_open = read(connection, request, sizeof request) > 0;
    for (int step = 0; step < 3 && is_open; step++) {
        g_atomic_int_add(&skipped_seconds, 30);
        g_usleep(3 * CANCEL_POLL_US);
        is_open = recv(connection, request, 1, MSG_DONTWAIT) != 0;
    }
    if (is_open)
        send(connection, reply, strlen(reply), MSG_NOSIGNAL);
    else
        cancel_request(&silent->cancel);
    close(connection);
    return NULL;
}

static gboolean gets_a_late_answer(Silent *silent, Service service)
{
    Objects *objects =
        objects_new(service, &(SourceOptions){.io_depth = 1}, NULL, (Login){0}, NULL, NULL);
    GThread *thread = g_thread_new("late", answer_late, silent);
    g_auto(Reply) reply = {0};
    gboolean ok = client_send(&(Caller){objects->caller.client}, &(Request){silent->url}, NULL,
                              &reply, &silent->cancel, NULL);
    g_thread_join(thread);
    objects_free(objects);
    return ok;
}

static void only_a_federation_may_be_silent_for_long(void **state)
{
    assert_true(gets_a_late_answer(*state, SERVICE_FEDERATION));
    assert_false(gets_a_late_answer(*state, SERVICE_WEB));
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, open_silent, close_silent)
    const struct CMUnitTest tests[] = {
        TEST(stall_is_retried_and_then_an_error),
        TEST(rate_limit_outlasts_the_attempts_but_not_the_patience),
        TEST(only_a_federation_may_be_silent_for_long),
        TEST(cancel_ends_a_stalled_request),
        TEST(cancel_ends_the_pause_between_attempts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
