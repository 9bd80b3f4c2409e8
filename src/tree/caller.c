/* Refusals, and a guest's rights. */
#include "tree/caller.h"

#include <errno.h>

G_DEFINE_QUARK(hipofs_tree_refusal_error, tree_refusal_error)
G_DEFINE_QUARK(hipofs_tree_complaint_error, tree_complaint_error)

gboolean tree_refuse(GError **error, int code)
{
    g_set_error_literal(error, TREE_REFUSAL, code, g_strerror(code));
    return FALSE;
}

gboolean tree_complain(GError **error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(TREE_COMPLAINT, code, format, arguments));
    va_end(arguments);
    return FALSE;
}

void tree_say_where(GError **error, const TreePath *parent, const char *name)
{
    if (error && (*error)->domain == TREE_COMPLAINT) {
        g_autofree char *text = tree_path_text(parent, name);
        g_prefix_error(error, "%s: ", text);
    }
}

gboolean caller_check_right(const Caller *caller, Source *source, const char *path,
                            SourceRight right, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    return !caller->is_guest ||
           source_check_right(source, path, NULL, &caller->user, right, &refusal) ||
           tree_refuse(error, refusal->code == ENOENT ? ENOENT : EACCES);
}
