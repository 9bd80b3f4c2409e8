/* Who asks the tree for something, and how the tree says no. */
#pragma once

#include "source/source.h"
#include "tree/path.h"

typedef struct {
    SourceUser user;
    gboolean is_guest; /* its rights must be checked at the source */
    Cancel *cancel;    /* or NULL */
} Caller;

/* The code of both is an errno value. A refusal is an ordinary answer, and is not logged. A
 * complaint says what is wrong with a name, and is. */
#define TREE_REFUSAL (tree_refusal_error_quark())
#define TREE_COMPLAINT (tree_complaint_error_quark())
GQuark tree_refusal_error_quark(void);
GQuark tree_complaint_error_quark(void);

/* Each sets its error, and is FALSE. */
gboolean tree_refuse(GError **error, int code);
gboolean tree_complain(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Puts the path of a name in front of a complaint about it. */
void tree_say_where(GError **error, const TreePath *parent, const char *name);

/* Refuses unless the caller has this right to a path in the source. */
gboolean caller_check_right(const Caller *caller, Source *source, const char *path,
                            SourceRight right, GError **error);
