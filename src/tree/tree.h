/* The tree: a path resolves to a listing or a view, with the rights of a caller. It knows nothing
 * of FUSE. Calls block as the engine's do, and may come from any thread. */
#pragma once

#include "engine/engine.h"
#include "tree/caller.h"
#include "tree/journal.h"
#include "tree/path.h"
#include "view/view.h"

typedef struct Tree Tree;

/* root describes the source. The engine and the journal must outlive the tree. */
Tree *tree_new(Engine *engine, const SourceStat *root, Journal *journal);
void tree_free(Tree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tree, tree_free)

const TreePath *tree_root(const Tree *tree);

/* That of the source now, or at the start if it is remote or gone. */
struct timespec tree_root_mtime(Tree *tree, const Caller *caller);

/* Makes no pass for a size. A made-up name that stands for no data gets an mtime of 0. */
gboolean tree_look_up(Tree *tree, const Caller *caller, const TreePath *parent, const char *name,
                      Finding *finding, GError **error);

/* Looks up each name of a path such as "@all/REC_Particle/px.npy", from the root. Empty names and
 * "." are skipped, and ".." goes up. The result is for tree_path_free(). */
TreePath *tree_resolve(Tree *tree, const Caller *caller, const char *text, GError **error);
void tree_path_free(TreePath *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TreePath, tree_path_free)

/* Calls add for each listed name of a directory, in order. */
typedef void (*TreeListFunc)(gpointer data, const char *name, gboolean is_directory);
gboolean tree_list(Tree *tree, const Caller *caller, const TreePath *path, TreeListFunc add,
                   gpointer data, GError **error);

/* What a TREE_VIEW shows, without a pass for its size. The caller releases spec->dataset. It fails
 * if an earlier call has met another version of a dataset on the way. */
gboolean tree_specify(Tree *tree, const Caller *caller, const TreePath *path, ViewSpec *spec,
                      GError **error);

/* The current version and size of a TREE_VIEW, with a pass if need be. */
gboolean tree_measure(Tree *tree, const Caller *caller, const TreePath *path, Finding *finding,
                      GError **error);

/* Measures a TREE_VIEW, and opens the version that it has found. If another version of its dataset
 * was opened before, the journal gets a failure. */
View *tree_open(Tree *tree, const Caller *caller, const TreePath *path, Finding *finding,
                GError **error);

/* Whether a file should be read just as its reader asks, with no cache or readahead between: its
 * text changes, or the bytes beside those that are wanted cost work that nobody needs. */
gboolean tree_is_direct(const TreePath *path);

/* Whether a file's size is mostly gaps that cannot be read, and so says nothing of its data. */
gboolean tree_has_gaps(const TreePath *path);

/* The text of a TREE_REPORT. inodes is how many the kernel knows. */
GBytes *tree_render(Tree *tree, const Caller *caller, const TreePath *path, guint64 inodes);

/* As access(2) does. */
gboolean tree_check_access(Tree *tree, const Caller *caller, const TreePath *path, int mask,
                           GError **error);

/* The errno value for an error of any of these, or of a view. */
int tree_errno(const GError *error);

/* Logs such an error, unless it is a refusal or was logged lately. is_answer says that the caller's
 * program gets to see it. */
void tree_report(Tree *tree, const Caller *caller, const TreePath *path, const GError *error,
                 gboolean is_answer);

/* A glob silently drops a name that cannot be looked up or examined. So where the error says that
 * data is unreadable, the name is to be shown all the same, and only its opening fails. In that
 * case this reports the error and returns its errno value, and otherwise 0. */
int tree_excuse(Tree *tree, const Caller *caller, const TreePath *path, const GError *error);

/* What a name would be, judged by its spelling, for when the data cannot tell. */
TreeKind tree_guess_kind(Tree *tree, const TreePath *parent, const char *name);

/* The names that an unreadable directory lists all the same, or NULL. A glob drops a directory that
 * it cannot list, so @parts has one part, and that part has its events files. */
const char *const *tree_guess_listing(const TreePath *path);
