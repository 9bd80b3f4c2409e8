/* Reading a joined column, which is computed from the blocks of its inputs at each read. */
#pragma once

#include "engine/dataset/column.h"

/* Copies rows that lie in one slice, where first counts from the slice's first row. The column's
 * readahead has all its inputs. */
gboolean computed_read(const Column *column, gsize slice, guint32 first, guint32 count, guint8 *out,
                       Cancel *cancel, GError **error);
