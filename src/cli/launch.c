/* Forks the server, waits for its verdict, and runs the COMMAND. */
#include "cli/launch.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/mountpoint.h"
#include "cli/server.h"
#include "cli/user.h"

static int wait_for_server(pid_t server, const char *mountpoint)
{
    int status = 0;
    while (waitpid(server, &status, 0) < 0 && errno == EINTR)
        continue;
    if (status != 0)
        mountpoint_clear_if_dead(mountpoint);
    if (WIFEXITED(status))
        return WEXITSTATUS(status);
    g_warning("the daemon for %s died: %s", mountpoint, g_strsignal(WTERMSIG(status)));
    return STATUS_BROKEN;
}

/* Passes signals on until the command ends. They are blocked, and so is SIGCHLD. */
static int wait_for_command(pid_t command, const sigset_t *signals)
{
    int status = 0;
    while (waitpid(command, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(signals, &info);
        if (number < 0 || number == SIGCHLD)
            continue;
        /* A key on the terminal has signalled the command too, and twice may mean "at once". */
        if (info.si_code != SI_KERNEL || (number != SIGINT && number != SIGQUIT))
            kill(command, number);
    }
    return WIFSIGNALED(status) ? STATUS_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
}

/* posix_spawnp() would leave two signals ignored, and refuse a script that has no "#!" line. */
G_NORETURN static void become_command(char **command, const sigset_t *mask)
{
    sigprocmask(SIG_SETMASK, mask, NULL);
    execvp(command[0], command);
    int cause = errno;
    g_warning("cannot run %s: %s", command[0], g_strerror(cause));
    _exit(cause == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN);
}

/* Leaves the signals blocked, so that none cuts short the wait for the cache. */
static int run_command(char **command)
{
    static const int awaited[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals;
    sigset_t original;
    sigemptyset(&signals);
    for (gsize i = 0; i < G_N_ELEMENTS(awaited); i++)
        sigaddset(&signals, awaited[i]);
    sigprocmask(SIG_BLOCK, &signals, &original);

    pid_t child = fork();
    if (child == 0)
        become_command(command, &original);
    if (child > 0)
        return wait_for_command(child, &signals);
    g_warning("cannot start %s: %s", command[0], g_strerror(errno));
    return STATUS_CANNOT_RUN;
}

static int run_command_as_user(const Arguments *arguments)
{
    g_autoptr(GError) error = NULL;
    if (!user_assume(arguments->options.setuid, &error))
        return (int)status_report(error);
    if (arguments->options.setuid)
        user_drop_root();
    return run_command(arguments->command);
}

/* The server has said why, if it closes the channel without a byte. Takes the channel. */
static int attend(const Arguments *arguments, const char *mountpoint, pid_t server, int channel)
{
    char verdict = 0;
    gboolean mounted = TEMP_FAILURE_RETRY(read(channel, &verdict, 1)) == 1;
    int status = mounted && arguments->command ? run_command_as_user(arguments) : STATUS_OK;
    if (status != STATUS_OK)
        (void)send(channel, "", 1, MSG_NOSIGNAL);
    close(channel);
    if (mounted && !arguments->command)
        return STATUS_OK;
    int server_status = wait_for_server(server, mountpoint);
    return status != STATUS_OK ? status : server_status;
}

/* mount(8) and systemd ask for this. A running daemon cannot change, but it is no failure. */
static Status remount(const char *mountpoint)
{
    g_autofree char *source = mountpoint_source(mountpoint);
    if (!source) {
        g_warning("hipofs is not mounted on %s; leave out remount", mountpoint);
        return STATUS_MOUNTPOINT;
    }
    g_message("%s stays read-only and keeps its options; unmount it to change them", mountpoint);
    return STATUS_OK;
}

int launch_mount(const Arguments *arguments, Log *log)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *mountpoint = mountpoint_resolve(arguments->mountpoint, &error);
    if (!mountpoint)
        return (int)status_report(error);
    if (arguments->options.remount && !arguments->command)
        return (int)remount(mountpoint);

    (void)signal(SIGCHLD, SIG_DFL); /* if it came ignored, no child's status could be learned */
    if (arguments->foreground && !arguments->command)
        return (int)server_run(arguments, mountpoint, -1, log);

    int channel[2];
    pid_t server = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) == 0 ? fork() : -1;
    if (server < 0) {
        g_warning("cannot start the daemon: %s", g_strerror(errno));
        return STATUS_BROKEN;
    }
    if (server == 0) {
        close(channel[0]);
        return (int)server_run(arguments, mountpoint, channel[1], log);
    }
    close(channel[1]);
    return attend(arguments, mountpoint, server, channel[0]);
}
