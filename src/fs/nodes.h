/* The inodes that the kernel knows. All functions may be called from any thread.
 *
 * A directory's node stands for a path, whatever is there at the moment. A file's node stands for
 * one version of its bytes, so the kernel's page cache never mixes two. While a file's size is
 * unknown, its node is a placeholder of size 0. That same node later gets the size, because the
 * kernel may still hold it.
 *
 * A node lives while the kernel has looked it up and not forgotten it, or while somebody holds it.
 * A function that "holds" a node returns it for node_release(). */
#pragma once

#include "engine/engine.h"
#include "fs/libfuse.h"
#include "tree/path.h"

typedef struct Nodes Nodes;

typedef struct Node {
    /* Immutable. */
    TreePath path;
    Nodes *nodes;
    struct Node *parent; /* NULL for the root */
    fuse_ino_t id;
    gboolean is_stand_in; /* see lookup.h */

    /* Guarded by the lock of all nodes. */
    Finding finding;
    gboolean is_short; /* the kernel may still have a placeholder's size */
    gboolean was_opened;
    guint64 lookups; /* that the kernel has not forgotten yet */
    guint holders;   /* calls and children */
    guint64 pinned;  /* n if it got the nth call of node_pin(), or 0 */
} Node;

Nodes *nodes_new(Engine *engine, struct fuse_session *session, const TreePath *root);

/* Asks the kernel to forget nodes while they take more than their share of the memory. It may wait
 * for a lookup, so it needs a thread of its own. */
#define NODES_PRUNE_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)
void nodes_prune(Nodes *nodes);

/* From now on the kernel is told nothing. */
void nodes_stop(Nodes *nodes);
void nodes_free(Nodes *nodes);

guint nodes_count(Nodes *nodes);

/* Holds a node that the kernel has named. */
Node *nodes_get(Nodes *nodes, fuse_ino_t id);

/* Holds the node for this finding, and counts a lookup. */
Node *node_look_up(Node *parent, const char *name, const Finding *finding);

/* The same with a stand-in, for a lookup that takes long. But a known directory that is in use is
 * returned itself: a new node would cut a working directory in it off from its path. */
Node *node_stand_in(Node *parent, const char *name);

void node_release(Node *node);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Node, node_release)

/* Keeps a working directory from being pruned, because getcwd() fails in one that was. */
void node_pin(Node *node);

/* Takes back lookups of the kernel's. The caller must hold the node. */
void node_forget(Node *node, guint64 lookups);

Finding node_finding(Node *node);

/* Gives a placeholder its size and version; any other node stays as it is. Returns the finding that
 * the node has afterwards. */
Finding node_fix(Node *node, const Finding *measured);

/* Notes that the node is being opened, and returns whether that is the first time. */
gboolean node_note_open(Node *node);

/* Tells the kernel a former placeholder's size. Call it before each open, since mmap and sendfile
 * use the size that the kernel has, and never ask. */
gboolean node_tell_size(Node *node);

/* Where in the source a call about the node, or about a name in it, may have to wait. folder is the
 * number of the nearest source directory, and entry that of the file or chain in it. */
void node_locate(const Node *node, const char *name, guint64 *entry, guint64 *folder);
