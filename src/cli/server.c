/* Opens and validates the source, mounts it, waits for the end, and takes everything down.
 *
 * The source is validated before the mount is made, and as the user of setuid=, so a failure leaves
 * nothing behind. The main thread never touches the source, and so always answers a signal. */
#include "cli/server.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/mountpoint.h"
#include "cli/paths.h"
#include "cli/process.h"
#include "cli/user.h"
#include "engine/catalog/catalog.h"
#include "fs/mount.h"
#include "source/inventory.h"
#include "source/location/sources.h"

/* The opening thread owns source, root, engine and name until it is joined. */
typedef struct {
    const Arguments *arguments;
    const char *mountpoint;
    int parent;
    int signals;
    GArray *inherited; /* descriptors */
    EngineOptions engine_options;
    Source *source;
    SourceStat root;
    Engine *engine;
    char *name; /* in the mount table */
    GError *error;
    Mount *mount;
} Server;

static gboolean check_vacant(const Server *server, GError **error)
{
    g_autofree char *mounted = mountpoint_source(server->mountpoint);
    if (!mounted)
        return TRUE;
    return status_fail(error,
                       g_str_equal(mounted, server->name) ? STATUS_MOUNTED : STATUS_MOUNTPOINT,
                       "%s is already mounted on %s; unmount it first with 'fusermount3 -u'",
                       mounted, server->mountpoint);
}

/* After 'hipofs recon/0*' the last directory of data would be the mountpoint. */
static gboolean check_meant(const Server *server, GError **error)
{
    if (!server->arguments->sources[1])
        return TRUE;
    g_autoptr(GDir) directory = g_dir_open(server->mountpoint, 0, NULL);
    return !directory || !g_dir_read_name(directory) ||
           status_fail(error, STATUS_MOUNTPOINT,
                       "mountpoint %s is not empty; after several sources, give an empty directory",
                       server->mountpoint);
}

static gboolean check_uncovered(const Server *server, const char *what, const char *path,
                                GError **error)
{
    if (!path || !paths_lead_through(server->mountpoint, path))
        return TRUE;
    return status_fail(error, STATUS_MOUNTPOINT,
                       "mountpoint %s would cover the %s %s; choose another directory",
                       server->mountpoint, what, path);
}

static gboolean check_file(const Server *server, gint64 as_of, GError **error)
{
    g_autoptr(Dataset) dataset =
        catalog_listed_file(engine_catalog(server->engine), "", &server->root, as_of, NULL, error);
    g_autoptr(GError) damage = NULL;
    if (dataset && !dataset_check_sound(dataset, &damage))
        g_warning("%s", damage->message);
    return dataset != NULL;
}

static gboolean check_directory(const Server *server, const char *location, GError **error)
{
    const char *match = server->arguments->options.match;
    if (!match) {
        g_autoptr(GPtrArray) listing = inventory_list(server->source, "", NULL, FALSE, NULL, error);
        return listing != NULL;
    }
    g_autoptr(Inventory) inventory = inventory_take(server->source, "", match, FALSE, NULL, error);
    if (inventory && inventory->files->len == 0 && inventory->unmatched > 0) {
        g_autofree char *why = inventory_explain(inventory, match);
        g_warning("%s: %s", location, why);
    }
    return inventory != NULL;
}

static gboolean check_source(Server *server, const char *location, GError **error)
{
    gint64 now = g_get_monotonic_time();
    if (!source_stat(server->source, "", &server->root, NULL, error)) {
        g_prefix_error(error, "%s: ", location);
        return FALSE;
    }
    if (server->root.kind == SOURCE_FILE)
        return check_file(server, now, error);
    if (server->root.kind == SOURCE_OTHER)
        return status_fail(error, STATUS_SOURCE,
                           "%s is neither a file nor a directory; save it to a file first",
                           location);
    return check_directory(server, location, error);
}

/* A long list counts against memory=, but must leave enough to work with. */
static gssize charge_for_source(const Server *server)
{
    return (gssize)MIN(source_size(server->source),
                       share_of(server->engine_options.memory, SHARE_IDLE_METADATA));
}

static gboolean open_source(gpointer data, GError **error)
{
    Server *server = data;
    const Options *options = &server->arguments->options;
    SourceOptions source_options = options_for_source(
        options, mountpoint_is_descriptor(server->mountpoint) ? NULL : server->mountpoint);
    server->source = sources_open((const char *const *)server->arguments->sources, options->list,
                                  &source_options, error);
    if (!server->source)
        return FALSE;

    g_autofree char *location = source_describe(server->source, "");
    server->name = g_strdup(options->fsname ? options->fsname : location);
    if (!check_vacant(server, error) || !check_meant(server, error) ||
        !check_uncovered(server, "source", source_is_remote(server->source) ? NULL : location,
                         error) ||
        !check_uncovered(server, "cache", options->nocache ? NULL : options->cache_dir, error) ||
        !check_uncovered(server, "shared index", options->shared_index, error))
        return FALSE;

    server->engine_options = options_for_engine(options);
    if (!check_uncovered(server, "picks", options->picks, error) ||
        !options_open_picks(options, source_options.mountpoint, &server->engine_options.picks,
                            error))
        return FALSE;
    server->engine = engine_new(server->source, &server->engine_options, error);
    if (!server->engine)
        return FALSE;
    engine_charge(server->engine, charge_for_source(server));
    return check_source(server, location, error);
}

/* auto_unmount is a process that outlives this one. libfuse's own leaves an ordinary user's mount
 * in place unless it has allow_other, in 3.14 and before, and does not go with setuid=. */
static gboolean start_watcher(const Server *server, GError **error)
{
    int life[2];
    pid_t watcher = pipe2(life, O_CLOEXEC) == 0 ? fork() : -1;
    if (watcher < 0)
        return status_fail(error, STATUS_BROKEN, "cannot start a process for auto_unmount: %s",
                           g_strerror(errno));
    if (watcher > 0) {
        close(life[0]); /* the other end closes with this process */
        return TRUE;
    }
    close(life[1]);
    if (server->parent >= 0)
        close(server->parent);
    user_drop_root();
    process_detach(server->inherited, FALSE);
    process_wait(life[0], -1, -1, -1);
    mountpoint_clear_if_dead(server->mountpoint);
    _exit(STATUS_OK);
}

/* Under setuid= the real user is that user already. So the mount is theirs, and fusermount3 lets
 * the daemon remove it later. */
static gboolean make_mount(Server *server, GError **error)
{
    const Options *options = &server->arguments->options;
    g_auto(GStrv) flags = options_for_libfuse(options);
    MountOptions mount_options = {
        .mountpoint = server->mountpoint,
        .name = server->name,
        .flags = (const char *const *)flags,
        .shared = options->allow_other || options->allow_root,
        .extra_reads = engine_extra_threads(&server->engine_options),
    };
    if (options->setuid)
        user_borrow_root();
    server->mount = mount_new(&mount_options, error);
    return server->mount != NULL;
}

static gboolean start(Server *server)
{
    const Options *options = &server->arguments->options;
    gboolean watched = options->auto_unmount && !mountpoint_is_descriptor(server->mountpoint);
    if (!user_assume(options->setuid, &server->error))
        return FALSE;
    gboolean mounted =
        (!watched || start_watcher(server, &server->error)) &&
        process_run(open_source, server, server->signals, server->parent, &server->error) &&
        make_mount(server, &server->error);
    if (options->setuid)
        user_drop_root();
    return mounted;
}

/* Returns FALSE if the parent has given up waiting. */
static gboolean announce(const Server *server, Log *log)
{
    if (server->parent < 0)
        return TRUE;
    gboolean is_daemon = server->arguments->command == NULL;
    process_detach(server->inherited, !is_daemon);
    if (is_daemon) {
        log_use_syslog(log);
        g_message("mounted %s on %s", server->name, server->mountpoint);
    }
    return send(server->parent, "", 1, MSG_NOSIGNAL) == 1;
}

/* Many readers go on after an error, so a COMMAND that has ended well may have a wrong result. */
static Status judge_command(const Server *server, Log *log)
{
    if (recv(server->parent, &(char){0}, 1, MSG_DONTWAIT) == 1) {
        if (!server->arguments->foreground)
            log_repeat(log, JOURNAL_HINT, "the command failed, and had asked for these paths:");
        return STATUS_OK;
    }
    return log_repeat(log, JOURNAL_FAILURE, "results may be wrong or incomplete, because of this:")
               ? STATUS_UNSOUND
               : STATUS_OK;
}

static Status serve(Server *server, Log *log)
{
    const Arguments *arguments = server->arguments;
    if (arguments->options.ignore_errors)
        journal_ignore_failures(log_journal(log));
    if (arguments->command && !arguments->foreground)
        log_hold_hints(log);
    mount_serve(server->mount, server->engine, &server->root, log_journal(log));
    if (announce(server, log) &&
        process_wait(server->signals, mount_ended_fd(server->mount),
                     arguments->command ? server->parent : -1, -1) == server->signals)
        journal_add_for(log_journal(log), JOURNAL_FAILURE, "a signal ended the mount early",
                        getuid());
    if (!mount_stop(server->mount))
        return STATUS_BROKEN;
    return arguments->command ? judge_command(server, log) : STATUS_OK;
}

/* Returns FALSE if a thread hangs in the source. */
static gboolean take_down(Server *server)
{
    if (server->engine && !engine_stop(server->engine))
        return FALSE;
    if (server->mount && !mount_free(server->mount))
        return FALSE;
    if (server->engine) {
        engine_charge(server->engine, -charge_for_source(server));
        engine_free(server->engine);
    }
    source_free(server->engine_options.picks);
    source_free(server->source);
    g_free(server->name);
    g_clear_error(&server->error);
    g_array_unref(server->inherited);
    close(server->signals);
    return TRUE;
}

Status server_run(const Arguments *arguments, const char *mountpoint, int parent, Log *log)
{
    /* The mount outlasts a log that nobody reads, a cache file at its size limit, and the warnings
     * that a batch system sends to all processes of a job. */
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    (void)signal(SIGUSR1, SIG_IGN);
    (void)signal(SIGUSR2, SIG_IGN);
    Server server = {
        .arguments = arguments,
        .mountpoint = mountpoint,
        .parent = parent,
        .inherited = process_inherited(mountpoint),
        .signals = process_catch_signals(),
    };
    Status status = start(&server) ? serve(&server, log) : status_report(server.error);
    gboolean released = take_down(&server);
    log_flush(log);
    if (!released)
        _exit((int)status);
    return status;
}
