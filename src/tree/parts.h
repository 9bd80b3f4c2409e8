/* @parts, and the numbers that it lists. */
#pragma once

#include "tree/tree.h"
#include "tree/unlisted.h"

/* The make of its row in the table of unlisted names. */
Dataset *parts_make(const UnlistedUse *use, GError **error);

void parts_list(const Dataset *cut, TreeListFunc add, gpointer data);

/* The part of this name. */
Dataset *parts_find(Engine *engine, Dataset *cut, const char *name, GError **error);
