/* The table of nodes, and keeping it within its share of the memory. */
#include "fs/nodes.h"

#include <string.h>

#include "base/lru.h"

#define NODE_OVERHEAD 128  /* in the two tables and the allocator */
#define PINS_HONOURED 1024 /* the latest, since a crawler may enter every directory */

struct Nodes {
    Engine *engine;
    struct fuse_session *session;

    GMutex pruning; /* held while the kernel is told to forget; guards stopped */
    gboolean stopped;
    GMutex telling; /* held while the kernel is told a size */

    GMutex lock;             /* guards the rest */
    Lru *by_id;              /* in the order of their last lookup */
    GHashTable *by_name;     /* the set of those that a lookup finds */
    GHashTable *directories; /* number -> the newest that is real and readable */
    fuse_ino_t last_id;
    guint64 pins;
    gsize size;
};

static guint name_hash(gconstpointer node)
{
    return (guint)((const Node *)node)->path.number ^
           digest_hash(&((const Node *)node)->finding.version);
}

static gboolean name_equal(gconstpointer left, gconstpointer right)
{
    const Node *a = left;
    const Node *b = right;
    return a->parent == b->parent && a->is_stand_in == b->is_stand_in &&
           a->path.kind == b->path.kind && digest_equal(&a->finding.version, &b->finding.version) &&
           a->finding.failure == b->finding.failure && g_str_equal(a->path.name, b->path.name);
}

static gssize cost(const Node *node)
{
    return (gssize)(sizeof *node + NODE_OVERHEAD + strlen(node->path.name));
}

static Node *add(Nodes *nodes, const Node *model)
{
    Node *node = g_memdup2(model, sizeof *model);
    node->nodes = nodes;
    node->path.name = g_strdup(model->path.name);
    node->id = ++nodes->last_id;
    if (node->parent)
        node->parent->holders++;
    lru_add(nodes->by_id, &node->id, node);
    g_hash_table_add(nodes->by_name, node);
    if (!node->is_stand_in && !node->finding.failure && tree_is_directory(node->path.kind))
        g_hash_table_replace(nodes->directories, &node->path.number, node);
    nodes->size += cost(node);
    engine_charge(nodes->engine, cost(node));
    return node;
}

static void unname(Node *node)
{
    if (g_hash_table_lookup(node->nodes->by_name, node) == node)
        g_hash_table_remove(node->nodes->by_name, node);
}

static void destroy(Node *node)
{
    Nodes *nodes = node->nodes;
    lru_remove(nodes->by_id, &node->id);
    unname(node);
    if (g_hash_table_lookup(nodes->directories, &node->path.number) == node)
        g_hash_table_remove(nodes->directories, &node->path.number);
    nodes->size -= cost(node);
    engine_charge(nodes->engine, -cost(node));
    g_free(node->path.name);
    g_free(node);
}

static gboolean is_pinned(const Node *node)
{
    return node->pinned && node->nodes->pins - node->pinned < PINS_HONOURED;
}

/* The oldest nodes that nothing holds, as far as the table is over its share. They are held, and
 * count as used, so that one which the kernel keeps is not chosen again at once. */
static GPtrArray *choose_victims(Nodes *nodes)
{
    GPtrArray *victims = g_ptr_array_new_with_free_func((GDestroyNotify)node_release);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&nodes->lock);
    gssize excess =
        (gssize)nodes->size - (gssize)share_of(engine_options(nodes->engine)->memory, SHARE_INODES);
    for (guint left = lru_count(nodes->by_id); excess > 0 && left > 0; left--) {
        Node *node = lru_oldest(nodes->by_id);
        lru_use(nodes->by_id, &node->id);
        if (node->holders == 0 && !is_pinned(node)) {
            node->holders++;
            g_ptr_array_add(victims, node);
            excess -= cost(node);
        }
    }
    return victims;
}

/* The kernel forgets inodes only when it is short of memory itself, so it has to be asked. */
void nodes_prune(Nodes *nodes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&nodes->pruning);
    if (nodes->stopped)
        return;
    g_autoptr(GPtrArray) victims = choose_victims(nodes);
    for (guint i = 0; i < victims->len; i++) {
        const Node *node = victims->pdata[i];
        fuse_lowlevel_notify_inval_entry(nodes->session, node->parent->id, node->path.name,
                                         strlen(node->path.name));
    }
}

Nodes *nodes_new(Engine *engine, struct fuse_session *session, const TreePath *root)
{
    Nodes *nodes = g_new(Nodes, 1);
    *nodes = (Nodes){.engine = engine,
                     .session = session,
                     .by_id = lru_new(g_int64_hash, g_int64_equal, NULL),
                     .by_name = g_hash_table_new(name_hash, name_equal),
                     .directories = g_hash_table_new(g_int64_hash, g_int64_equal),
                     .last_id = FUSE_ROOT_ID - 1};
    g_mutex_init(&nodes->lock);
    g_mutex_init(&nodes->pruning);
    g_mutex_init(&nodes->telling);
    add(nodes, &(Node){.path = *root, .finding.kind = root->kind, .holders = 1});
    return nodes;
}

void nodes_stop(Nodes *nodes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&nodes->pruning);
    nodes->stopped = TRUE;
}

void nodes_free(Nodes *nodes)
{
    while (lru_count(nodes->by_id) > 0)
        destroy(lru_oldest(nodes->by_id));
    g_hash_table_unref(nodes->directories);
    g_hash_table_unref(nodes->by_name);
    lru_free(nodes->by_id);
    g_mutex_clear(&nodes->lock);
    g_mutex_clear(&nodes->pruning);
    g_mutex_clear(&nodes->telling);
    g_free(nodes);
}

guint nodes_count(Nodes *nodes)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&nodes->lock);
    return lru_count(nodes->by_id);
}

Node *nodes_get(Nodes *nodes, fuse_ino_t id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&nodes->lock);
    Node *node = lru_peek(nodes->by_id, &id);
    node->holders++;
    return node;
}

/* With the lock held. */
static Node *look_up(Node *parent, const char *name, const Finding *finding, gboolean is_stand_in)
{
    Nodes *nodes = parent->nodes;
    Node model = {.path = tree_path_child(&parent->path, name, finding),
                  .parent = parent,
                  .is_stand_in = is_stand_in,
                  .is_short = finding->needs_pass,
                  .finding = *finding};
    Node *node = g_hash_table_lookup(nodes->by_name, &model);
    if (node && node->finding.needs_pass)
        node->finding = *finding;
    if (!node || (!finding->needs_pass && finding->size != node->finding.size))
        node = add(nodes, &model);
    lru_use(nodes->by_id, &node->id);
    node->finding.mtime =
        finding->mtime.tv_sec || finding->mtime.tv_nsec ? finding->mtime : parent->finding.mtime;
    node->lookups++;
    node->holders++;
    return node;
}

Node *node_look_up(Node *parent, const char *name, const Finding *finding)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&parent->nodes->lock);
    return look_up(parent, name, finding, FALSE);
}

void node_release(Node *node)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node->nodes->lock);
    while (node && --node->holders == 0 && node->lookups == 0) {
        Node *parent = node->parent;
        destroy(node);
        node = parent;
    }
}

Node *node_stand_in(Node *parent, const char *name)
{
    guint64 number = tree_path_number(&parent->path, name);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&parent->nodes->lock);
    const Node *known = g_hash_table_lookup(parent->nodes->directories, &number);
    if (parent->is_stand_in || !known || !(known->pinned || known->holders > 0))
        return look_up(parent, name, &(Finding){.kind = TREE_FOLDER}, TRUE);
    return look_up(parent, name, &known->finding, FALSE);
}

void node_pin(Node *node)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node->nodes->lock);
    if (!is_pinned(node))
        node->pinned = ++node->nodes->pins;
}

void node_forget(Node *node, guint64 lookups)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node->nodes->lock);
    node->lookups -= MIN(lookups, node->lookups);
}

Finding node_finding(Node *node)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node->nodes->lock);
    return node->finding;
}

/* It displaces an older node of that version, since the kernel's name now leads to this one. */
Finding node_fix(Node *node, const Finding *measured)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node->nodes->lock);
    if (node->finding.needs_pass) {
        unname(node);
        node->finding = *measured;
        g_hash_table_add(node->nodes->by_name, node);
    }
    return node->finding;
}

gboolean node_note_open(Node *node)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node->nodes->lock);
    gboolean is_first = !node->was_opened;
    node->was_opened = TRUE;
    return is_first;
}

static gboolean is_short(Node *node)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&node->nodes->lock);
    return node->is_short && node->finding.size > 0;
}

/* Storing a last byte is the one way to lengthen the kernel's file unasked. It also outdates any
 * answer with the size 0 that is still on its way. The byte is withdrawn before the first open. */
gboolean node_tell_size(Node *node)
{
    Nodes *nodes = node->nodes;
    g_autoptr(GMutexLocker) telling = g_mutex_locker_new(&nodes->telling);
    if (!is_short(node))
        return TRUE;
    struct fuse_bufvec byte = FUSE_BUFVEC_INIT(1);
    byte.buf->mem = "";
    off_t last = (off_t)node_finding(node).size - 1;
    if (fuse_lowlevel_notify_store(nodes->session, node->id, last, &byte, 0) != 0 ||
        fuse_lowlevel_notify_inval_inode(nodes->session, node->id, 0, 0) != 0)
        return FALSE;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&nodes->lock);
    node->is_short = FALSE;
    return TRUE;
}

static gboolean is_folder(const Node *node)
{
    return node->path.kind == TREE_FOLDER && !node->is_stand_in;
}

void node_locate(const Node *node, const char *name, guint64 *entry, guint64 *folder)
{
    *entry = name && is_folder(node) ? tree_path_number(&node->path, name) : node->path.number;
    for (; node->parent && !is_folder(node); node = node->parent)
        *entry = is_folder(node->parent) ? node->path.number : node->parent->path.number;
    *folder = node->path.number;
}
