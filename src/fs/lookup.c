/* Finding a name, and following the path of a stand-in. */
#include "fs/lookup.h"

#include <errno.h>

static Node *find(Call *call, Node *parent, const char *name, GError **error)
{
    Finding finding;
    g_autoptr(GError) fault = NULL;
    int failure = node_finding(parent).failure;
    if (!failure && tree_look_up(call->tree, &call->caller, &parent->path, name, &finding, &fault))
        return node_look_up(parent, name, &finding);

    finding = (Finding){tree_guess_kind(call->tree, &parent->path, name)};
    TreePath path = tree_path_child(&parent->path, name, &finding);
    finding.failure = failure ? failure : tree_excuse(call->tree, &call->caller, &path, fault);
    if (finding.failure)
        return node_look_up(parent, name, &finding);
    g_propagate_error(error, g_steal_pointer(&fault));
    return NULL;
}

/* Holds the call's node, or the one that it stands for, of which the kernel need not know. */
static Node *resolve(Call *call, GError **error)
{
    Node *node = call->node;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (; node->is_stand_in; node = node->parent)
        g_ptr_array_add(names, node->path.name);
    node = nodes_get(node->nodes, node->id);
    for (guint i = names->len; node && i-- > 0;) {
        g_autoptr(Node) parent = node;
        node = find(call, parent, names->pdata[i], error);
        if (node)
            node_forget(node, 1);
    }
    return node;
}

Node *lookup_find(Call *call, const char *name, GError **error)
{
    if (call->node->is_stand_in && !call->is_retry)
        return node_stand_in(call->node, name);
    g_autoptr(Node) parent = resolve(call, error);
    return parent ? find(call, parent, name, error) : NULL;
}

Node *lookup_resolve(Call *call, gboolean only_looks, GError **error)
{
    g_autoptr(Node) node = resolve(call, error);
    if (!node)
        return NULL;
    int failure = only_looks || tree_guess_listing(&node->path) ? 0 : node_finding(node).failure;
    if (!failure && (node == call->node ||
                     ((only_looks || call->is_retry) && tree_is_directory(node->path.kind))))
        return g_steal_pointer(&node);
    tree_refuse(error, failure ? failure : ESTALE);
    return NULL;
}
