/* The made-up bank _origin, which leads from each event of a dataset back to its file. */
#pragma once

#include "engine/dataset/dataset.h"

/* It has a row for each event and the id of _events, but is in no block. Its one column is entry:
 * the event's position in its own file. */
const HipoSchema *origin_schema(void);

/* Writes the entries of count events of a slice, from first on. The slices must be known. */
gboolean origin_read(Dataset *dataset, gsize slice, guint64 first, guint64 count, guint8 *out,
                     Cancel *cancel, GError **error);
