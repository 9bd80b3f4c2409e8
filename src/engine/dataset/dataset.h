/* A dataset: one version of a file, of a chain or of a selection, as a list of record slices. */
#pragma once

#include "engine/core/workers.h"
#include "engine/fetch/request.h"
#include "engine/scan/summary.h"

typedef struct Dataset Dataset;

Dataset *dataset_ref(Dataset *dataset);
void dataset_unref(Dataset *dataset);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Dataset, dataset_unref)

/* For views: the budget that their memory is charged to, and the CPUs for their work. */
Cache *dataset_cache(const Dataset *dataset);
Workers *dataset_workers(const Dataset *dataset);

/* The source_id: it differs between datasets, and between versions of one. */
const Digest *dataset_id(const Dataset *dataset);

/* For messages. */
const char *dataset_location(const Dataset *dataset);

/* When what it is made of last changed. A selection may lag behind its parent. */
struct timespec dataset_mtime(Dataset *dataset);

/* Its banks. For a chain: the union, each with the columns that all files agree on. */
const HipoDictionary *dataset_dictionary(const Dataset *dataset);

/* Equal for datasets with equal dictionaries. */
const Digest *dataset_dictionary_id(const Dataset *dataset);

/* Whether its dictionary was narrowed to just the columns that somebody is going to read. */
gboolean dataset_is_declared(const Dataset *dataset);

/* A request without columns of its own, which knows what else this user is likely to read. In a
 * part, it also moves the loop on; see loop.h. */
Request *dataset_request(Dataset *dataset, uid_t user);

/* What is dear to derive from the dataset can live as long as it does. The first value for a key
 * stays and is returned; a later one is freed. A value holds no reference to the dataset. */
gpointer dataset_remember(Dataset *dataset, gconstpointer key, gpointer value, gsize size,
                          GDestroyNotify free_value);
/* Or NULL. */
gpointer dataset_recall(Dataset *dataset, gconstpointer key);

/* Whether dataset_summary() would succeed without a pass, which salvage and conditions need. */
gboolean dataset_is_ready(Dataset *dataset);

/* Fails for a dataset with known damage. The dataset owns the result. */
const DatasetSummary *dataset_summary(Dataset *dataset, Cancel *cancel, GError **error);

/* Fails if damage is known in the dataset. Never waits. */
gboolean dataset_check_sound(Dataset *dataset, GError **error);

/* Fails unless the user may read each of its files at the source, and a chain's directories, as
 * source_check_right() judges. */
gboolean dataset_check_right(const Dataset *dataset, const SourceUser *user, GError **error);
