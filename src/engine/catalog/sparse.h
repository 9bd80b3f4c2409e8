/* Datasets with some events of another, chosen one by one. Making one reads no record. */
#pragma once

#include "engine/catalog/catalog.h"
#include "engine/filter/picks.h"

/* How many of these may lie within each other. */
#define CATALOG_MAX_SPARSE 16

/* How many the dataset has on the way from its files. */
guint catalog_sparse_depth(const Dataset *dataset);

/* A condition on one of the dataset's banks, which has no tests yet. */
Condition *catalog_condition(const Dataset *dataset, const HipoSchema *bank,
                             gboolean spares_scalers);

/* The events that meet it. */
Dataset *catalog_where(Catalog *catalog, Dataset *parent, Condition *condition, GError **error);

/* The events at the positions that this version of the file lists. */
Dataset *catalog_pick(Catalog *catalog, Dataset *parent, const PickFile *file, Cancel *cancel,
                      GError **error);

/* The events whose run and event numbers it lists. spares_scalers is as for condition_new(). */
Dataset *catalog_runs(Catalog *catalog, Dataset *parent, const PickFile *file,
                      gboolean spares_scalers, Cancel *cancel, GError **error);
