/* The inputs of a formula, from blocks. One is pinned at a time, since getting the next may wait.
 */
#include "engine/dataset/computed.h"

#include "base/search.h"
#include "engine/compute/rows.h"
#include "engine/dataset/dataset_private.h"
#include "engine/scan/readahead.h"
#include "hipo/error.h"

typedef struct {
    const Column *column;
    const SliceList *list;
    gsize slice;
    guint32 first_event; /* of the inputs, in the record */
    Cancel *cancel;
    Block *pinned;
    gboolean is_located; /* the error says which record */
} Supply;

static void supply_unpin(Supply *supply)
{
    if (supply->pinned)
        cache_release(dataset_cache(supply->column->table->dataset),
                      g_steal_pointer(&supply->pinned));
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Supply, supply_unpin)

static gboolean get_input(gpointer data, const HipoSchema *bank, guint part, Input *input,
                          GError **error)
{
    Supply *supply = data;
    Dataset *dataset = supply->column->table->dataset;
    Readahead *readahead = supply->column->readahead;
    supply_unpin(supply);
    /* A bank without rows has no blocks, and a file may lack it or leave it in doubt. */
    if (part == PART_OFFSETS) {
        g_autofree Table *table = table_count_slices(dataset, bank, readahead, supply->slice,
                                                     supply->slice + 1, supply->cancel, error);
        supply->is_located = !table;
        if (!table || table->rows == 0)
            return table != NULL;
    }
    BankPart own = {bank, part};
    supply->pinned = readahead_get(readahead, supply->slice, &own, supply->cancel, error);
    supply->is_located = !supply->pinned;
    if (!supply->pinned)
        return FALSE;
    cache_note_read(dataset_cache(dataset), supply->pinned, own.part);
    if (supply->pinned->parts[PART_OFFSETS].length !=
        (supply->list->slices[supply->slice].events + 1) * sizeof(guint32))
        return HIPO_DAMAGED(error, "its rows of %s are not those counted", bank->name);
    *input = (Input){block_offsets(supply->pinned) + supply->first_event,
                     block_part(supply->pinned, own.part)};
    return TRUE;
}

static gboolean starts_by(const void *offset, const void *row)
{
    return *(const guint32 *)offset <= *(const guint32 *)row;
}

/* Looks only at the events that have those rows, so a short read costs little. */
static gboolean compute(Supply *supply, guint32 first, guint32 count, guint8 *out, GError **error)
{
    const Table *table = supply->column->table;
    const Formula *formula = supply->column->type->formula;
    const guint64 *rows = &table->slice_rows[supply->slice - table->first_slice];
    guint32 events = supply->list->slices[supply->slice].end - supply->first_event;
    Input all = {0};
    if (!get_input(supply, formula_particles(formula), PART_OFFSETS, &all, error))
        return FALSE;
    if (!all.offsets || all.offsets[events] - all.offsets[0] != rows[1] - rows[0])
        return HIPO_DAMAGED(error, "its rows of %s are not those counted", table->bank->name);

    first += all.offsets[0];
    guint32 last = first + count - 1;
    guint32 begin = search_count_before(all.offsets, events, sizeof first, starts_by, &first) - 1;
    guint32 end = search_count_before(all.offsets, events, sizeof last, starts_by, &last);
    supply->first_event += begin;
    Inputs inputs = {end - begin, get_input, supply};
    g_auto(Rows) particles = rows_of(&inputs, all.offsets + begin);
    return rows_compute(&particles, formula, first - all.offsets[begin], count, out, error);
}

gboolean computed_read(const Column *column, gsize slice, guint32 first, guint32 count, guint8 *out,
                       Cancel *cancel, GError **error)
{
    const SliceList *list = dataset_slices(column->table->dataset, NULL, NULL, NULL);
    g_auto(Supply) supply = {column, list, slice, list->slices[slice].first, cancel};
    if (compute(&supply, first, count, out, error))
        return TRUE;
    if (!supply.is_located)
        file_record_failed(slices_file(list, slice), list->slices[slice].record, error);
    return FALSE;
}
