/* Small wrappers around the system calls that make a process a daemon and stop it. */
#include "cli/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "cli/status.h"

/* The thread owns error until it is joined. */
typedef struct {
    ProcessWorkFunc work;
    gpointer data;
    int done; /* an eventfd */
    GError *error;
} Work;

void process_fill_streams(void)
{
    int null = STDIN_FILENO;
    while (null >= STDIN_FILENO && null <= STDERR_FILENO)
        null = open("/dev/null", O_RDWR);
    if (null >= 0)
        close(null);
}

/* Only one that is not closed on exec can have come through one. */
GArray *process_inherited(const char *kept)
{
    GArray *inherited = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GDir) directory = g_dir_open("/proc/self/fd", 0, NULL);
    for (const char *name = NULL; directory && (name = g_dir_read_name(directory));) {
        int descriptor = (int)g_ascii_strtoll(name, NULL, 10);
        g_autofree char *path = g_strconcat("/dev/fd/", name, NULL);
        if (descriptor > STDERR_FILENO && fcntl(descriptor, F_GETFD) == 0 &&
            !g_str_equal(path, kept))
            g_array_append_val(inherited, descriptor);
    }
    return inherited;
}

void process_detach(const GArray *inherited, gboolean keep_stderr)
{
    for (guint i = 0; i < inherited->len; i++)
        close(g_array_index(inherited, int, i));
    setsid();
    if (chdir("/") != 0)
        g_warning("cannot leave the working directory: %s", g_strerror(errno));
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0)
        return;
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (!keep_stderr)
        dup2(null, STDERR_FILENO);
    close(null);
}

static int indispensable(int descriptor)
{
    if (descriptor >= 0)
        return descriptor;
    g_warning("cannot start: %s; check 'ulimit -n'", g_strerror(errno));
    _exit(STATUS_BROKEN);
}

int process_new_event(void)
{
    return indispensable(eventfd(0, EFD_CLOEXEC));
}

int process_catch_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGTERM);
    static const int unless_ignored[] = {SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    for (gsize i = 0; i < G_N_ELEMENTS(unless_ignored); i++) {
        struct sigaction action;
        if (sigaction(unless_ignored[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, unless_ignored[i]);
    }
    pthread_sigmask(SIG_BLOCK, &set, NULL);
    return indispensable(signalfd(-1, &set, SFD_CLOEXEC));
}

void process_die_of_signal(int signals)
{
    struct signalfd_siginfo info;
    int number = read(signals, &info, sizeof info) > 0 ? (int)info.ssi_signo : SIGTERM;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    (void)signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    (void)raise(number);
    _exit(STATUS_SIGNAL + number); /* a container's first process survives its own signals */
}

int process_wait(int first, int second, int third, int timeout_ms)
{
    struct pollfd watched[] = {{first, POLLIN}, {second, POLLIN}, {third, POLLIN}};
    while (poll(watched, G_N_ELEMENTS(watched), timeout_ms) < 0 && errno == EINTR)
        continue;
    for (gsize i = 0; i < G_N_ELEMENTS(watched); i++)
        if (watched[i].revents)
            return watched[i].fd;
    return -1;
}

static gpointer run_work(gpointer data)
{
    Work *work = data;
    work->work(work->data, &work->error);
    eventfd_write(work->done, 1);
    return NULL;
}

gboolean process_run(ProcessWorkFunc work, gpointer data, int signals, int parent, GError **error)
{
    Work running = {work, data, process_new_event()};
    GThread *thread = g_thread_try_new("open", run_work, &running, error);
    if (thread) {
        int event = process_wait(signals, parent, running.done, -1);
        if (event == signals)
            process_die_of_signal(signals);
        if (event == parent)
            _exit(STATUS_BROKEN);
        g_thread_join(thread);
    }
    close(running.done);
    if (running.error)
        g_propagate_error(error, running.error);
    return thread && !running.error;
}
