/* The operations on open files. */
#include <errno.h>
#include <fcntl.h>

#include "fs/lookup.h"
#include "fs/operations.h"

static gboolean open_report(Call *call, G_GNUC_UNUSED GError **error)
{
    open_file_set_bytes(
        ((Opening *)call)->file,
        tree_render(call->tree, &call->caller, &call->node->path, nodes_count(call->node->nodes)));
    return TRUE;
}

/* The node of an old version is answered with ESTALE. The kernel then looks the name up again,
 * unseen by the caller, and opens what it finds. */
static gboolean open_view(Call *call, GError **error)
{
    OpenFile *file = ((Opening *)call)->file;
    g_autoptr(Node) node = lookup_resolve(call, FALSE, error);
    if (!node)
        return FALSE;
    Finding current;
    g_autoptr(View) view = tree_open(call->tree, &call->caller, &call->node->path, &current, error);
    if (!view)
        return FALSE;
    Finding fixed = node_fix(call->node, &current);
    if (!digest_equal(&fixed.version, &current.version) || fixed.size != current.size)
        return tree_refuse(error, ESTALE);
    if (!node_tell_size(call->node))
        return tree_complain(error, EIO, "%s: the kernel does not accept its size",
                             call->node->path.name);
    file->size = current.size;
    file->view = g_steal_pointer(&view);
    return TRUE;
}

static void reply_view(Call *call, fuse_req_t request)
{
    Opening *opening = (Opening *)call;
    Fs *fs = fuse_req_userdata(request);
    const View *view = opening->file->view;
    gboolean gains = view_is_column(view) ? node_note_open(call->node) : view_is_parquet(view);
    opening->file->is_direct = gains && direct_suits(&fs->direct, opening->file->size);
    opening->info.direct_io |= opening->file->is_direct;
    opening_reply(call, request);
}

void op_open(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
    static const CallType report = {sizeof(Opening), open_report, opening_reply,
                                    .clear = opening_clear};
    static const CallType view = {sizeof(Opening), open_view, reply_view, .clear = opening_clear};
    if ((info->flags & O_ACCMODE) != O_RDONLY) {
        fuse_reply_err(request, EROFS);
        return;
    }
    Fs *fs = fuse_req_userdata(request);
    Node *node = nodes_get(fs->nodes, id);
    gboolean is_report = node->path.kind == TREE_REPORT;
    info->direct_io = tree_is_direct(&node->path);
    info->keep_cache = !info->direct_io;
    Call *call = call_new(fs->calls, is_report ? &report : &view, request, node);
    opening_begin(call, fs->files, info);
    gboolean is_root = info->direct_io && !is_report;
    maps_note_open(&fs->maps, call->thread, is_root ? ((Opening *)call)->file : NULL);
    if (is_report && !call->caller.is_guest)
        call_run(call);
    else
        call_submit(call, node_finding(node).needs_pass ? WORK_PASSES : WORK_NAMES, NULL);
}

typedef struct {
    Call call;
    OpenFile *file;
    guint64 position;
    gsize length;
    guint8 *bytes; /* only while it has a thread, which bounds their sum */
    Loan *loan;    /* likewise, and in their place */
} Read;

/* The monotonic clock in seconds, never 0. */
static gint this_second(void)
{
    return (gint)(g_get_monotonic_time() / G_USEC_PER_SEC) + 1;
}

static gboolean read_view(Call *call, GError **error)
{
    Read *read = (Read *)call;
    g_autofree Loan *loan = g_new(Loan, 1);
    if (view_lend(read->file->view, read->position, read->length, loan)) {
        read->loan = g_steal_pointer(&loan);
        return TRUE;
    }
    g_autofree guint8 *bytes = g_malloc(read->length);
    if (!view_read(read->file->view, read->position, read->length, bytes, call->caller.cancel,
                   error))
        return FALSE;
    read->bytes = g_steal_pointer(&bytes);
    return TRUE;
}

static void reply_read(Call *call, fuse_req_t request)
{
    const Read *read = (Read *)call;
    if (read->loan)
        fuse_reply_iov(request, read->loan->pieces, (int)read->loan->n_pieces);
    else
        fuse_reply_buf(request, (char *)read->bytes, read->length);
}

/* The kernel retries a failed read page by page, so the open file remembers the failure. */
static void note_failure(Call *call, int code)
{
    OpenFile *file = ((Read *)call)->file;
    if (code == EINTR)
        g_atomic_int_set(&file->interrupted, this_second());
    else
        g_atomic_int_set(&file->failure, code);
}

static void clear_read(Call *call)
{
    Read *read = (Read *)call;
    if (read->loan)
        loan_clear(read->loan);
    g_free(read->loan);
    g_free(read->bytes);
    open_file_release(read->file);
}

/* A signal that cuts a read short is spent, and Python runs its handler only once a read fails. So
 * the reads of the next second or two are interrupted too. */
static gboolean was_just_interrupted(OpenFile *file)
{
    gint when = g_atomic_int_get(&file->interrupted);
    return when && this_second() - when <= 1;
}

/* Returns whether the read is to be declined. Only a direct one has a lock owner. */
static gboolean note_read(Fs *fs, OpenFile *file, size_t size, off_t position,
                          const struct fuse_file_info *info)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    file->was_read = TRUE;
    if (!file->is_direct)
        return FALSE;
    if (view_is_parquet(file->view) &&
        guesses_decline(&file->guesses, file->engine, info->lock_owner != 0, position, size))
        return TRUE;
    direct_note_read(&fs->direct, size);
    return FALSE;
}

void op_read(fuse_req_t request, fuse_ino_t id, size_t size, off_t position,
             struct fuse_file_info *info)
{
    static const CallType type = {sizeof(Read), read_view, reply_read, .note_failure = note_failure,
                                  .clear = clear_read};
    Fs *fs = fuse_req_userdata(request);
    g_autoptr(OpenFile) file = open_files_get(fs->files, info);
    int failure = g_atomic_int_get(&file->failure);
    if (!file->view) {
        open_file_reply_bytes(file, request, size, position);
    } else if (note_read(fs, file, size, position, info)) {
        fuse_reply_err(request, EIO);
    } else if (failure || was_just_interrupted(file)) {
        fuse_reply_err(request, failure ? failure : EINTR);
    } else {
        Read *read = op_call_new(&type, request, id);
        read->position = MIN((guint64)position, file->size);
        read->length = MIN(size, file->size - read->position);
        read->file = g_steal_pointer(&file);
        call_submit(&read->call, WORK_READS, NULL);
    }
}

static int report_interruption(fuse_req_t request, fuse_ino_t id)
{
    const Fs *fs = fuse_req_userdata(request);
    g_autoptr(Node) node = nodes_get(fs->nodes, id);
    g_autofree char *path = tree_path_text(&node->path, NULL);
    g_autoptr(GError) error = NULL;
    tree_complain(&error, EIO,
                  "%s: a signal ended a read while the source was silent, so close fails too",
                  path);
    tree_report(fs->tree, &(Caller){.user.uid = fuse_req_ctx(request)->uid}, &node->path, error,
                TRUE);
    return EIO;
}

typedef struct {
    Call call;
    gboolean is_mapped;
} Closing;

static gboolean look_for_map(Call *call, G_GNUC_UNUSED GError **error)
{
    ((Closing *)call)->is_mapped = maps_has_numpy_and(call->thread, call->node->path.number);
    return TRUE;
}

static void reply_close(Call *call, fuse_req_t request)
{
    fuse_reply_err(request, ((Closing *)call)->is_mapped ? ENODEV : 0);
}

static gboolean may_be_mapped(fuse_req_t request, OpenFile *file)
{
    Fs *fs = fuse_req_userdata(request);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    return maps_note_close(&fs->maps, fuse_req_ctx(request)->pid, file) && !file->was_read;
}

/* numpy.fromfile ignores a failed read, but not a failed close. */
void op_flush(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
    static const CallType refuse_map = {sizeof(Closing), look_for_map, reply_close};
    const Fs *fs = fuse_req_userdata(request);
    g_autoptr(OpenFile) file = open_files_get(fs->files, info);
    if (g_atomic_int_get(&file->failure))
        fuse_reply_err(request, EIO);
    else if (g_atomic_int_get(&file->interrupted))
        fuse_reply_err(request, report_interruption(request, id));
    else if (may_be_mapped(request, file))
        call_submit(op_call_new(&refuse_map, request, id), WORK_NAMES, NULL);
    else
        fuse_reply_err(request, 0);
}

void op_release(fuse_req_t request, G_GNUC_UNUSED fuse_ino_t id, struct fuse_file_info *info)
{
    open_files_close(((Fs *)fuse_req_userdata(request))->files, info);
    fuse_reply_err(request, 0);
}
