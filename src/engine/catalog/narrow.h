/* Datasets with the events of another and fewer of its banks.
 *
 * Two columns of one name are told apart by their order. So choosing the second also keeps the
 * first, or it would be taken for that. The same goes for banks. */
#pragma once

#include "engine/catalog/catalog.h"

/* With these banks and columns of the parent's dictionary. Any pass over it keeps just those. */
Dataset *catalog_only(Catalog *catalog, Dataset *parent, const ColumnSet *chosen, Cancel *cancel,
                      GError **error);

/* With the banks that have rows. Finding those takes a pass, which keeps what user tends to read.
 */
Dataset *catalog_filled(Catalog *catalog, Dataset *parent, uid_t user, Cancel *cancel,
                        GError **error);

/* The nearest dataset that this one comes from and that has another dictionary, or NULL. */
Dataset *catalog_before_narrowing(const Dataset *dataset);
