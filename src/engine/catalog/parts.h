/* Parts: a dataset cut into pieces, each of which is a dataset of some records of one file. */
#pragma once

#include "engine/catalog/catalog.h"

#define PARTS_USUAL_SIZE ((guint64)128 << 20)

/* The same events, cut into parts. A part ends with its file, or with the record that brings it to
 * this size as stored. This reads no record. */
Dataset *catalog_parts(Catalog *catalog, Dataset *parent, guint64 size, GError **error);

guint64 parts_count(const Dataset *cut);

/* One of them. Under a condition it may have no event. */
Dataset *catalog_part(Catalog *catalog, Dataset *cut, guint64 number);
