/* What the events files share: the rows of all banks. */
#pragma once

#include "engine/dataset/census.h"
#include "view/view.h"

/* A Table for each bank of the dictionary, with rows or without, and last that of _events. Makes a
 * pass if need be. The dataset owns the result. */
const GPtrArray *events_tables(const ViewSpec *spec, Cancel *cancel, GError **error);

/* Whether that would succeed without reading anything. */
gboolean events_are_counted(const ViewSpec *spec);

/* The same pair for the census of those tables. */
const Census *events_census(const ViewSpec *spec, Cancel *cancel, GError **error);
gboolean events_census_is_known(const ViewSpec *spec);

/* Reads the first row of each of count events, and then the end of the last. They lie in this
 * slice, and no other is touched. offsets is the bank's column of that kind. */
gboolean events_read_offsets(Column *offsets, const Table *events, gsize slice, guint64 first,
                             gsize count, guint64 *rows, Cancel *cancel, GError **error);
