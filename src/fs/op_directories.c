/* The operations on open directories. A listing is made whole, in the kernel's own encoding, so an
 * entry's offset is its position in those bytes. */
#include <limits.h>
#include <string.h>

#include "fs/lookup.h"
#include "fs/operations.h"

static void add_entry(GByteArray *listing, const char *name, guint64 number, gboolean is_directory)
{
    struct stat attributes = {.st_ino = number, .st_mode = is_directory ? S_IFDIR : S_IFREG};
    guint start = listing->len;
    g_byte_array_set_size(listing, start + fuse_add_direntry(NULL, NULL, 0, name, NULL, 0));
    fuse_add_direntry(NULL, (char *)listing->data + start, listing->len - start, name, &attributes,
                      listing->len);
}

typedef struct {
    const Node *directory;
    GByteArray *bytes;
} Listing;

static void add_name(gpointer data, const char *name, gboolean is_directory)
{
    Listing *listing = data;
    if (strlen(name) <= NAME_MAX)
        add_entry(listing->bytes, name, tree_path_number(&listing->directory->path, name),
                  is_directory);
    else
        g_warning("%s: this name is too long for a directory, so it is not listed", name);
}

static gboolean list(Call *call, GError **error)
{
    g_autoptr(Node) node = lookup_resolve(call, FALSE, error);
    if (!node)
        return FALSE;
    g_autoptr(GByteArray) listing = g_byte_array_new();
    add_entry(listing, ".", node->path.number, TRUE);
    add_entry(listing, "..", (node->parent ? node->parent : node)->path.number, TRUE);
    Listing entries = {node, listing};
    if (node_finding(node).failure) {
        for (const char *const *name = tree_guess_listing(&node->path); *name; name++)
            add_name(&entries, *name, node->path.kind == TREE_PARTS);
    } else if (!tree_list(call->tree, &call->caller, &node->path, add_name, &entries, error)) {
        return FALSE;
    }
    open_file_set_bytes(((Opening *)call)->file, g_bytes_new(listing->data, listing->len));
    return TRUE;
}

void op_opendir(fuse_req_t request, fuse_ino_t id, struct fuse_file_info *info)
{
    static const CallType type = {sizeof(Opening), list, opening_reply, .clear = opening_clear};
    Call *call = op_call_new(&type, request, id);
    opening_begin(call, ((Fs *)fuse_req_userdata(request))->files, info);
    call_submit(call, WORK_NAMES, NULL);
}

static gboolean was_read(OpenFile *file)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    return file->was_read;
}

/* After rewinddir(), the listing is made anew. */
typedef struct {
    Opening opening;
    size_t size;
} Rewind;

static void reply_start(Call *call, fuse_req_t request)
{
    const Rewind *rewind = (Rewind *)call;
    open_file_reply_bytes(rewind->opening.file, request, rewind->size, 0);
}

void op_readdir(fuse_req_t request, fuse_ino_t id, size_t size, off_t position,
                struct fuse_file_info *info)
{
    static const CallType type = {sizeof(Rewind), list, reply_start, .clear = opening_clear};
    g_autoptr(OpenFile) file = open_files_get(((Fs *)fuse_req_userdata(request))->files, info);
    if (position > 0 || !was_read(file)) {
        open_file_reply_bytes(file, request, size, position);
        return;
    }
    Rewind *rewind = op_call_new(&type, request, id);
    rewind->opening.file = g_steal_pointer(&file);
    rewind->size = size;
    call_submit(&rewind->opening.call, WORK_NAMES, NULL);
}
