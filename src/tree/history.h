/* What a mount has served so far, to tell when right answers may add up to a wrong result. Each
 * such case is reported as a failure. Any thread may call. */
#pragma once

#include "engine/engine.h"
#include "tree/faults.h"
#include "view/view.h"

typedef struct History History;

History *history_new(Engine *engine, Faults *faults);
void history_free(History *history);

/* A dataset on the way to a file. */
typedef struct {
    const TreePath *path;
    guint64 version;
} Stop;

/* Remembers the version of each Stop, and reports one that was served in another before. */
void history_note_served(History *history, uid_t user, const GArray *trail);

/* Whether each Stop has the version that it had first. */
gboolean history_is_unchanged(History *history, const GArray *trail);

/* Reports a path that does not exist, if it has been served. */
void history_note_missing(History *history, const Caller *caller, const TreePath *path);

/* Reports a name such as @only,MC_Lund that has been found in some files and not in others. */
void history_note_name(History *history, uid_t user, const TreePath *path, gboolean is_found);

/* For a view that has been opened. Reports a ROOT file that would not chain with an earlier one. */
void history_note_shape(History *history, const TreePath *path, const ViewSpec *spec);
