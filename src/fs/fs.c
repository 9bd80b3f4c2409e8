/* Putting a filesystem together, and what it asks of the kernel. */
#include "fs/fs.h"

#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

#include "fs/operations.h"

/* Reads that hang in one source count against this, and must leave room for those of others. */
#define MAX_BACKGROUND 1024

/* Beside those for work: one each to receive requests, for the watchdog and for pruning. */
#define SPARE_THREADS 3

static void op_init(void *data, struct fuse_conn_info *connection)
{
    Fs *fs = data;
    /* An inode's bytes never change, so the kernel need not ask before each read. */
    connection->want &=
        ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO);
    /* libfuse derives the limit for reads from it. */
    connection->max_write = direct_largest_request(&fs->direct);
    connection->max_background = MAX_BACKGROUND;
    connection->congestion_threshold = MAX_BACKGROUND;
}

const struct fuse_lowlevel_ops *fs_operations(void)
{
    static const struct fuse_lowlevel_ops operations = {
        .init = op_init,
        .lookup = op_lookup,
        .forget = op_forget,
        .getattr = op_getattr,
        .access = op_access,
        .open = op_open,
        .read = op_read,
        .flush = op_flush,
        .release = op_release,
        .opendir = op_opendir,
        .readdir = op_readdir,
        .releasedir = op_release,
    };
    return &operations;
}

gpointer op_call_new(const CallType *type, fuse_req_t request, fuse_ino_t id)
{
    const Fs *fs = fuse_req_userdata(request);
    return call_new(fs->calls, type, request, nodes_get(fs->nodes, id));
}

Fs *fs_new(void)
{
    return g_new0(Fs, 1);
}

Loop *fs_loop_new(guint extra_reads)
{
    struct rlimit processes = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NPROC, &processes);
    guint least = ADMISSION_LEAST_THREADS + SPARE_THREADS;
    return loop_new(least, CLAMP(processes.rlim_cur / 4, least,
                                 ADMISSION_USUAL_THREADS + extra_reads + SPARE_THREADS));
}

static void run_parked(Watch *watch, gpointer calls)
{
    eventfd_read(calls_parked_fd(calls), &(eventfd_t){0});
    loop_resume(watch);
    calls_run_parked(calls);
}

void fs_start(Fs *fs, struct fuse_session *session, Loop *loop, Engine *engine,
              const SourceStat *root, Journal *journal, gboolean shared)
{
    Tree *tree = tree_new(engine, root, journal);
    *fs = (Fs){.tree = tree,
               .shared = shared,
               .uid = getuid(),
               .gid = getgid(),
               .calls = calls_new(tree, shared, loop_threads(loop) - SPARE_THREADS),
               .nodes = nodes_new(engine, session, tree_root(tree)),
               .files = open_files_new(engine)};
    direct_negotiate(session);
    loop_watch(loop, calls_parked_fd(fs->calls), run_parked, fs->calls);
    loop_repeat(loop, CALLS_WATCH_INTERVAL_US, (void (*)(gpointer))calls_watch, fs->calls);
    loop_repeat(loop, NODES_PRUNE_INTERVAL_US, (void (*)(gpointer))nodes_prune, fs->nodes);
}

void fs_stop(Fs *fs)
{
    /* The kernel may keep a notice waiting until a call is answered, so the calls go first. */
    calls_stop(fs->calls);
    nodes_stop(fs->nodes);
}

void fs_free(Fs *fs)
{
    if (fs->tree) {
        open_files_free(fs->files);
        nodes_free(fs->nodes);
        tree_free(fs->tree);
        calls_free(fs->calls);
    }
    g_free(fs);
}
