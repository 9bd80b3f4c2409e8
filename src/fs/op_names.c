/* The operations on names and attributes. A lookup blocks its whole directory in the kernel, so it
 * never waits for a size: getattr does. */
#include <unistd.h>

#include "fs/lookup.h"
#include "fs/operations.h"

/* With the catalog's trust, this stays under the second in which a change must show. */
#define TRUST_SECONDS 0.5

/* Polars passes over the empty files of a glob without opening them. */
#define FAILED_SIZE 1

/* Buffered readers, as in Python, read this much past what they need. */
static blksize_t preferred_read(const TreePath *path)
{
    /* uproot reads the key of every basket before any values. A buffer that reached past the key
     * would cost a reading of the data for each branch. */
    if (path->kind == TREE_VIEW && tree_is_direct(path))
        return 64;
    /* numpy.load reads the header through one buffer, and then the values through another. */
    return g_str_has_suffix(path->name, ".npy") ? 4096 : 1 << 20;
}

/* cp and tar give these modes to their copies. The mount itself is read-only. */
static mode_t mode_of(const Finding *finding)
{
    if (tree_is_directory(finding->kind))
        return S_IFDIR | (finding->failure ? 0 : 0755);
    return S_IFREG | (finding->failure ? 0 : 0644);
}

static struct stat attributes_of(const Fs *fs, const Node *node, const Finding *finding)
{
    return (struct stat){
        .st_ino = node->path.number,
        .st_mode = mode_of(finding),
        .st_nlink = 1,
        .st_uid = fs->uid,
        .st_gid = fs->gid,
        .st_size = finding->failure ? FAILED_SIZE : (off_t)finding->size,
        .st_blksize = preferred_read(&node->path),
        .st_blocks = tree_has_gaps(&node->path) ? 0 : (blkcnt_t)((finding->size + 511) / 512),
        .st_atim = finding->mtime,
        .st_mtim = finding->mtime,
        .st_ctim = finding->mtime};
}

static double trust_in(const Node *node, const Finding *finding)
{
    return node->is_stand_in || finding->needs_pass || finding->failure ? 0 : TRUST_SECONDS;
}

typedef struct {
    Call call;
    char *name;
    Node *found; /* with a lookup counted, until the kernel is told */
} Lookup;

/* Takes over the node and its lookup. */
static void reply_entry(fuse_req_t request, Node *node)
{
    const Fs *fs = fuse_req_userdata(request);
    Finding finding = node_finding(node);
    /* The kernel's names are common to all users, so on a shared mount it must ask for each. */
    struct fuse_entry_param entry = {.ino = node->id,
                                     .attr = attributes_of(fs, node, &finding),
                                     .attr_timeout = trust_in(node, &finding),
                                     .entry_timeout = fs->shared ? 0 : trust_in(node, &finding)};
    if (fuse_reply_entry(request, &entry) != 0)
        node_forget(node, 1);
    node_release(node);
}

static gboolean look_up(Call *call, GError **error)
{
    Lookup *lookup = (Lookup *)call;
    lookup->found = lookup_find(call, lookup->name, error);
    return lookup->found != NULL;
}

static void reply_found(Call *call, fuse_req_t request)
{
    reply_entry(request, g_steal_pointer(&((Lookup *)call)->found));
}

static void reply_stand_in(Call *call, fuse_req_t request)
{
    reply_entry(request, node_stand_in(call->node, ((Lookup *)call)->name));
}

static void clear_lookup(Call *call)
{
    Lookup *lookup = (Lookup *)call;
    if (lookup->found)
        node_forget(lookup->found, 1);
    g_clear_pointer(&lookup->found, node_release);
    g_free(lookup->name);
}

void op_lookup(fuse_req_t request, fuse_ino_t parent, const char *name)
{
    static const CallType type = {sizeof(Lookup), look_up, reply_found, .stand_in = reply_stand_in,
                                  .clear = clear_lookup};
    Lookup *lookup = op_call_new(&type, request, parent);
    lookup->name = g_strdup(name);
    if (lookup->call.node->is_stand_in && !lookup->call.is_retry)
        call_run(&lookup->call);
    else
        call_submit(&lookup->call, WORK_NAMES, name);
}

void op_forget(fuse_req_t request, fuse_ino_t id, uint64_t count)
{
    g_autoptr(Node) node = nodes_get(((Fs *)fuse_req_userdata(request))->nodes, id);
    node_forget(node, count);
    fuse_reply_none(request);
}

typedef struct {
    Call call;
    Finding finding;
} Getattr;

static gboolean examine(Call *call, GError **error)
{
    Finding *finding = &((Getattr *)call)->finding;
    g_autoptr(Node) node = lookup_resolve(call, TRUE, error);
    if (!node)
        return FALSE;
    *finding = node_finding(node);
    if (!node->parent)
        finding->mtime = tree_root_mtime(call->tree, &call->caller);
    if (!finding->needs_pass)
        return TRUE;

    Finding measured;
    g_autoptr(GError) fault = NULL;
    if (tree_measure(call->tree, &call->caller, &node->path, &measured, &fault)) {
        *finding = node_fix(node, &measured);
        return TRUE;
    }
    finding->failure = tree_excuse(call->tree, &call->caller, &node->path, fault);
    if (!finding->failure)
        g_propagate_error(error, g_steal_pointer(&fault));
    return finding->failure != 0;
}

static void reply_attributes(Call *call, fuse_req_t request)
{
    const Finding *finding = &((Getattr *)call)->finding;
    struct stat attributes = attributes_of(fuse_req_userdata(request), call->node, finding);
    fuse_reply_attr(request, &attributes, trust_in(call->node, finding));
}

void op_getattr(fuse_req_t request, fuse_ino_t id, G_GNUC_UNUSED struct fuse_file_info *info)
{
    static const CallType type = {sizeof(Getattr), examine, .reply = reply_attributes};
    Call *call = op_call_new(&type, request, id);
    if (node_finding(call->node).needs_pass)
        call_submit(call, WORK_PASSES, NULL);
    else if (call->node->is_stand_in || !call->node->parent)
        call_submit(call, WORK_NAMES, NULL);
    else
        call_run(call);
}

typedef struct {
    Call call;
    int mask;
} Access;

static gboolean check_access(Call *call, GError **error)
{
    int mask = ((Access *)call)->mask;
    g_autoptr(Node) node = lookup_resolve(call, mask == F_OK, error);
    if (!node || !tree_check_access(call->tree, &call->caller, &node->path, mask, error))
        return FALSE;
    if (mask == X_OK) /* as chdir() asks */
        node_pin(node);
    return TRUE;
}

static void reply_granted(G_GNUC_UNUSED Call *call, fuse_req_t request)
{
    fuse_reply_err(request, 0);
}

void op_access(fuse_req_t request, fuse_ino_t id, int mask)
{
    static const CallType type = {sizeof(Access), check_access, .reply = reply_granted,
                                  .is_question = TRUE};
    Access *access = op_call_new(&type, request, id);
    access->mask = mask;
    if (access->call.node->is_stand_in || access->call.caller.is_guest)
        call_submit(&access->call, WORK_NAMES, NULL);
    else
        call_run(&access->call);
}
