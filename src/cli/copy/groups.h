/* Writes a table.parquet from a walk, one row group after another. */
#pragma once

#include "cli/copy/walk.h"

typedef struct Groups Groups;

/* Begins the file at path, whose output must outlive the result. */
Groups *groups_new(Context *context, const ViewSpec *spec, const char *path, const Output *output,
                   GError **error);
void groups_free(Groups *groups);

/* Takes the walk's step, in the walk's thread. Any thread may then write it. */
gboolean groups_take_step(Groups *groups, Walk *walk, GError **error);
gboolean groups_write_step(Groups *groups, GError **error);

/* After the last step. */
gboolean groups_finish(Groups *groups, GError **error);
