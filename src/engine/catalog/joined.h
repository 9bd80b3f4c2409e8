/* Datasets with the events of another, and joined columns. Making one reads no record. */
#pragma once

#include "engine/catalog/catalog.h"
#include "engine/compute/join.h"

/* With one join of a bank of the parent or, for NULL, with those of @joined. A join that cannot be
 * made is an ENGINE_ERROR_AMBIGUOUS. */
Dataset *catalog_join(Catalog *catalog, Dataset *parent, const Join *join, GError **error);
