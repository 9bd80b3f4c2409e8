/* A path in the tree, as the names that were looked up and what each was found to be. */
#pragma once

#include <time.h>

#include "base/digest.h"

typedef enum {
    TREE_FOLDER,  /* a directory of the source */
    TREE_FILE,    /* a HIPO file */
    TREE_DATASET, /* a chain or a selection */
    TREE_BANKS,   /* a dataset that shows its banks alone, as @nodes does */
    TREE_PARTS,   /* @parts, which shows the numbers of its parts alone */
    TREE_BANK,
    TREE_VIEW,
    TREE_REPORT, /* a text about the mount, made anew for each reader */
} TreeKind;

/* What a lookup has found. */
typedef struct {
    TreeKind kind;
    gboolean needs_pass; /* a view whose size is not known yet */
    Digest version;      /* of a view's bytes, or 0 if they are damaged; a folder's identity */
    guint64 size;
    struct timespec mtime;
    int failure; /* the errno value of a name that is shown as unreadable, or 0 */
} Finding;

/* Immutable. Whoever makes one owns its name, and keeps its parent alive. */
typedef struct TreePath {
    const struct TreePath *parent; /* NULL for the root */
    char *name;
    guint depth;
    guint64 number; /* depends on the names alone, and suits st_ino */
    TreeKind kind;
    Digest version;
} TreePath;

/* It borrows the name. */
TreePath tree_path_child(const TreePath *parent, const char *name, const Finding *finding);
guint64 tree_path_number(const TreePath *parent, const char *name);

/* The names joined by slashes, with one more if name is not NULL. For a folder or a HIPO file that
 * is its path in the source. For g_free(). */
char *tree_path_text(const TreePath *path, const char *name);

static inline gboolean tree_is_directory(TreeKind kind)
{
    return kind <= TREE_BANK;
}
