/* Mounts through libfuse, receives its requests, and takes both down again. */
#include "fs/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "fs/fs.h"

struct Mount {
    Fs *fs;
    struct fuse_session *session;
    char *mountpoint; /* NULL if the caller made the mount, and so has to remove it */
    dev_t device;
    gboolean shared;
    gboolean abandoned; /* the mount was detached, and libfuse must not unmount */
    Loop *loop;
    gboolean joined;
    int ended;   /* an eventfd */
    gint result; /* atomic: a negative errno value if the connection broke */
};

GQuark mount_error_quark(void)
{
    return g_quark_from_static_string("hipofs-mount-error");
}

static gboolean check_device(GError **error)
{
    int device = open("/dev/fuse", O_RDWR | O_CLOEXEC);
    if (device >= 0) {
        close(device);
        return TRUE;
    }
    int cause = errno;
    g_set_error(error, MOUNT_ERROR, 0, "/dev/fuse: %s; %s; --cat and --export work without it",
                g_strerror(cause),
                cause == EACCES ? "ask an administrator to give it mode 666"
                                : "run 'modprobe fuse', or give the container that device");
    return FALSE;
}

/* Asks the filesystem nothing, so this works while no loop runs. Returns 0 if it cannot tell. */
static dev_t device_at(const char *path)
{
    struct statx status;
    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, 0, &status) != 0)
        return 0;
    return makedev(status.stx_dev_major, status.stx_dev_minor);
}

static gboolean open_session(Mount *mount, const MountOptions *options)
{
    char *list = NULL;
    g_autofree char *name = g_strconcat("fsname=", options->name, NULL);
    fuse_opt_add_opt(&list, "ro,nosuid,nodev,subtype=hipofs");
    fuse_opt_add_opt_escaped(&list, name);
    for (const char *const *flag = options->flags; *flag; flag++)
        fuse_opt_add_opt_escaped(&list, *flag);

    char *words[] = {"hipofs", "-o", list, NULL};
    struct fuse_args args = FUSE_ARGS_INIT(3, words);
    mount->session =
        fuse_session_new(&args, fs_operations(), sizeof(struct fuse_lowlevel_ops), mount->fs);
    fuse_opt_free_args(&args);
    free(list);
    return mount->session && fuse_session_mount(mount->session, options->mountpoint) == 0;
}

/* libfuse and fusermount3 give their reasons on stderr only, so that is where they are fetched. */
static gboolean open_session_or_explain(Mount *mount, const MountOptions *options, GError **error)
{
    int capture = memfd_create("libfuse", MFD_CLOEXEC);
    int original = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(capture, STDERR_FILENO);
    gboolean mounted = open_session(mount, options);
    dup2(original, STDERR_FILENO);
    close(original);

    char reason[1024] = "";
    if (!mounted && pread(capture, reason, sizeof reason - 1, 0) <= 0)
        g_strlcpy(reason, "libfuse gave no reason", sizeof reason);
    close(capture);
    if (!mounted)
        g_set_error(error, MOUNT_ERROR, 0, "cannot mount on %s: %s; %s", options->mountpoint,
                    g_strchomp(g_strdelimit(reason, "\n", ' ')),
                    geteuid() == 0
                        ? "check the mount options, and give a container CAP_SYS_ADMIN"
                        : "a user needs fusermount3 (package fuse3) and a mountpoint of their own; "
                          "it refuses some paths and filesystems, so try a directory under /tmp");
    return mounted;
}

static void release(Mount *mount)
{
    loop_free(mount->loop);
    fs_free(mount->fs);
    if (mount->session)
        fuse_session_destroy(mount->session);
    close(mount->ended);
    g_free(mount->mountpoint);
    g_free(mount);
}

G_GNUC_PRINTF(2, 0)
static void log_for_libfuse(enum fuse_log_level level, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_log(G_LOG_DOMAIN, level <= FUSE_LOG_WARNING ? G_LOG_LEVEL_WARNING : G_LOG_LEVEL_MESSAGE, "%s",
          g_strchomp(text));
}

Mount *mount_new(const MountOptions *options, GError **error)
{
    gboolean inherited = g_str_has_prefix(options->mountpoint, "/dev/fd/");
    if (!inherited && !check_device(error))
        return NULL;

    Loop *loop = fs_loop_new(options->extra_reads);
    if (!loop) {
        g_set_error(error, MOUNT_ERROR, 0,
                    "cannot start the threads that answer requests: %s; end other "
                    "processes, or raise their limit (ulimit -u, or pids.max of a container)",
                    g_strerror(errno));
        return NULL;
    }

    Mount *mount = g_new0(Mount, 1);
    mount->loop = loop;
    mount->fs = fs_new();
    /* Nothing tells whom the maker of an inherited mount has let in. */
    mount->shared = options->shared || inherited;
    mount->ended = eventfd(0, EFD_CLOEXEC);
    if (!open_session_or_explain(mount, options, error)) {
        loop_stop(loop);
        release(mount);
        return NULL;
    }
    if (!inherited) {
        mount->mountpoint = g_strdup(options->mountpoint);
        mount->device = device_at(mount->mountpoint);
    }
    fuse_set_log_func(log_for_libfuse);
    return mount;
}

/* libfuse allocates the buffer when it is first used. */
static GPrivate buffer_of_thread = G_PRIVATE_INIT(free);

static void receive(Watch *watch, gpointer data)
{
    Mount *mount = data;
    struct fuse_buf buffer = {.mem = g_private_get(&buffer_of_thread)};
    int result = fuse_session_receive_buf(mount->session, &buffer);
    g_private_set(&buffer_of_thread, buffer.mem);
    if (result <= 0 && result != -EAGAIN && result != -EINTR) {
        g_atomic_int_set(&mount->result, result);
        eventfd_write(mount->ended, 1);
        return;
    }
    loop_resume(watch);
    if (result > 0)
        fuse_session_process_buf(mount->session, &buffer);
}

/* The kernel withdraws the request of a caller that is killed, so a read must not wait. */
void mount_serve(Mount *mount, Engine *engine, const SourceStat *root, Journal *journal)
{
    int channel = fuse_session_fd(mount->session);
    fcntl(channel, F_SETFL, fcntl(channel, F_GETFL) | O_NONBLOCK);
    fs_start(mount->fs, mount->session, mount->loop, engine, root, journal, mount->shared);
    loop_watch(mount->loop, channel, receive, mount);
}

int mount_ended_fd(const Mount *mount)
{
    return mount->ended;
}

void mount_detach(const char *mountpoint)
{
    if (umount2(mountpoint, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        return;
    const char *command[] = {"fusermount3", "-uqz", "--", mountpoint, NULL};
    g_spawn_sync(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL,
                 NULL);
}

/* libfuse unmounts by path. After a lazy unmount, that path may lead to somebody else's mount. */
static void unmount(Mount *mount)
{
    int channel = fuse_session_fd(mount->session);
    gboolean connected = poll(&(struct pollfd){.fd = channel}, 1, 0) == 0;
    dev_t found = device_at(mount->mountpoint);
    mount->abandoned = connected && found != 0 && found != mount->device;
    if (mount->abandoned)
        return;

    if (mount->joined) {
        fuse_session_unmount(mount->session);
    } else {
        /* A call that hangs will reply to this number one day, so it may never be free. */
        mount->abandoned = TRUE;
        dup3(mount->ended, channel, O_CLOEXEC);
        if (connected)
            mount_detach(mount->mountpoint);
    }
    if (connected && device_at(mount->mountpoint) == found)
        g_warning("%s may still be mounted; run 'umount -l' on it as root", mount->mountpoint);
}

gboolean mount_stop(Mount *mount)
{
    fs_stop(mount->fs);
    /* Unmounting closes the descriptor that the loop reads, so the loop ends first. */
    mount->joined = loop_stop(mount->loop);
    int result = g_atomic_int_get(&mount->result);
    if (mount->mountpoint)
        unmount(mount);

    if (result < 0)
        g_warning("the connection to the kernel broke: %s", g_strerror(-result));
    return result >= 0;
}

gboolean mount_free(Mount *mount)
{
    if (mount->abandoned || !loop_stop(mount->loop))
        return FALSE;
    release(mount);
    return TRUE;
}
