/* A table: the rows of one bank in one dataset. */
#pragma once

#include "engine/dataset/dataset.h"

/* Immutable, and valid for as long as its dataset is. */
typedef struct {
    Dataset *dataset;
    const HipoSchema *bank;
    guint64 events;
    guint64 rows;
    guint64 rows_before;   /* added to the values of _offsets; 0 unless an owner sets it */
    guint64 events_before; /* likewise for _entry */
    gsize first_slice;     /* in the dataset; 0 but for table_count_slices() */
    gsize n_slices;
    const guint64 *slice_rows; /* the first row of each slice, and then rows; slices hold whole
                                  events, and may hold no row */
} Table;

static inline guint64 table_rows_in(const Table *table, gsize slice)
{
    return table->slice_rows[slice + 1] - table->slice_rows[slice];
}

/* A bank is a schema of dataset_dictionary(), or hipo_events_schema(). A hint is from
 * dataset_request(), with the columns that the caller is about to read; a pass keeps those first.
 */

/* Whether table_count() would succeed without reading anything. */
gboolean table_is_counted(Dataset *dataset, const HipoSchema *bank);

/* Counts the rows, with a pass if need be. */
const Table *table_count(Dataset *dataset, const HipoSchema *bank, const Request *hint,
                         Cancel *cancel, GError **error);

/* For reader_count(), which has the contract. The readahead has the bank's offsets. */
struct Readahead;
Table *table_count_slices(Dataset *dataset, const HipoSchema *bank, struct Readahead *readahead,
                          gsize first, gsize end, Cancel *cancel, GError **error);

typedef struct {
    guint64 rows;
    guint64 events; /* that have at least one row */
    guint64 bytes;
} BankTotal;

/* A total for each bank of the dictionary, for g_free(). Makes a pass if need be. */
BankTotal *table_totals(Dataset *dataset, const Request *hint, Cancel *cancel, GError **error);

/* The same without reading anything; or NULL. */
BankTotal *table_known_totals(Dataset *dataset);

/* The last two are for a dataset whose slices are known. */

/* For each bank of the dictionary, whether it has rows in one slice; for g_free(). */
gboolean *table_sample(Dataset *dataset, gsize slice, Cancel *cancel, GError **error);

/* A slice's share of its record as stored, by the number of events. It reads nothing. */
guint64 table_stored_bytes(Dataset *dataset, gsize slice);
