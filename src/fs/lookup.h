/* Looking up names, also those that are slow or unreadable.
 *
 * While a lookup is unanswered, the kernel makes others who want that name wait where no signal
 * reaches them. Before libfuse 3.17 that goes for every new name in the directory. So a slow lookup
 * is answered with a stand-in: a directory in which every name is another stand-in. The open() or
 * stat() at the end of the path waits instead. It then fails with ESTALE, on which the kernel looks
 * the whole path up again.
 *
 * A name whose data cannot be read is found too, so that no glob drops it. Its node has the mode
 * 000 and cannot be opened, and every name below it is such a node as well. */
#pragma once

#include "fs/call.h"

/* Holds the node of a name in the call's directory, and counts a lookup. */
Node *lookup_find(Call *call, const char *name, GError **error);

/* Holds the node that a call is about. For a stand-in it waits for the real node, and then fails
 * with ESTALE. But it gives a real directory to a call that only looks, as stat() does, and to one
 * that comes back with the stand-in, as through an O_PATH descriptor. An unreadable node is only
 * given to a call that only looks, unless tree_guess_listing() has names for it. */
Node *lookup_resolve(Call *call, gboolean only_looks, GError **error);
