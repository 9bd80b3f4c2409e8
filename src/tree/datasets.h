/* The part of the tree from a HIPO file or a chain down. A path is followed anew for each call,
 * through the datasets that are current, and the caller's rights are checked on the way. */
#pragma once

#include "engine/engine.h"
#include "tree/history.h"
#include "tree/path.h"
#include "view/names.h"

typedef struct Datasets Datasets;

/* What a path leads to. It starts as {0}, and holds a reference to the dataset of its spec. */
typedef struct {
    TreeKind kind;
    ViewSpec spec;
    int bank;              /* the index of the spec's bank, as in a Name */
    struct timespec mtime; /* the latest of all datasets on the way */
    GArray *trail;         /* a Stop for each of those */
} Target;

void target_clear(Target *target);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Target, target_clear)

Datasets *datasets_new(Engine *engine, Faults *faults, History *history);
void datasets_free(Datasets *datasets);

gboolean datasets_follow(Datasets *datasets, const Caller *caller, const TreePath *path,
                         Target *target, GError **error);

/* The names in a directory. */
Names *datasets_names(Datasets *datasets, const Target *target);

/* Makes no pass for a size. */
gboolean datasets_look_up(Datasets *datasets, const Caller *caller, const TreePath *parent,
                          const char *name, Finding *finding, GError **error);

/* Finds the current version of a view and its size, with a pass if need be. */
gboolean datasets_measure(Datasets *datasets, const Caller *caller, const TreePath *path,
                          Target *target, Finding *finding, GError **error);
