/* Selections and joins, for the table of unlisted names. docs/selections.md and docs/joins.md have
 * the grammar. */
#pragma once

#include "tree/unlisted.h"

Dataset *selections_make_where(const UnlistedUse *use, GError **error);
Dataset *selections_make_skim(const UnlistedUse *use, GError **error);
Dataset *selections_make_pick(const UnlistedUse *use, GError **error);
Dataset *selections_make_runs(const UnlistedUse *use, GError **error);
Dataset *selections_make_join(const UnlistedUse *use, GError **error);
Dataset *selections_make_joined(const UnlistedUse *use, GError **error);
