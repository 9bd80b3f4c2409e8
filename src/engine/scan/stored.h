/* One column, copied straight from the disk cache to its reader, with no job and no block between.
 * Whatever goes wrong is a miss. Several threads may read at once. */
#pragma once

#include "engine/scan/readahead.h"

typedef struct StoredColumn StoredColumn;

/* It borrows all. The readahead has the part, which is a column's. */
StoredColumn *stored_column_new(Scanner *scanner, const SliceList *list, Readahead *readahead,
                                BankPart part);
void stored_column_free(StoredColumn *column);

/* Copies length bytes, from start on, of a slice that is a whole record and has size bytes. */
gboolean stored_column_read(StoredColumn *column, gsize slice, gsize size, gsize start,
                            gsize length, guint8 *out);
