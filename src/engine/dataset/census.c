/* The row index has the numbers for whole records. For parts of one they follow from the offsets.
 */
#include "engine/dataset/census.h"

#include "engine/dataset/dataset_private.h"
#include "engine/dataset/reader.h"
#include "engine/scan/pass.h"

#define BATCH 2048 /* events */

typedef struct {
    const GPtrArray *tables;
    Dataset *dataset;
    const SliceList *list;
    Census *census;
} Taker;

static const Table *table_at(const Taker *taker, guint index)
{
    return taker->tables->pdata[index];
}

/* Only such a table needs numbers of its own. The others have their slice_rows. */
static gboolean is_bank_with_rows(const Table *table)
{
    return table->bank->id != HIPO_ID_EVENTS && table->rows > 0;
}

static guint64 *filled_of(const Taker *taker, guint index)
{
    return (guint64 *)taker->census->filled[index];
}

static gboolean is_whole(const SliceList *list, gsize slice)
{
    return !slice_is_partial(&list->slices[slice]);
}

static gboolean note_record(gpointer data, gsize slice, const Block *block,
                            G_GNUC_UNUSED GError **error)
{
    const Taker *taker = data;
    for (guint i = 0; is_whole(taker->list, slice) && i + 1 < taker->tables->len; i++) {
        if (!is_bank_with_rows(table_at(taker, i)))
            continue;
        const HipoSchema *own =
            dictionary_translate(taker->dataset->dictionary, table_at(taker, i)->bank,
                                 slices_file(taker->list, slice)->dictionary);
        const HipoBankCount *count = own ? block_find_count(block, own->id) : NULL;
        filled_of(taker, i)[slice + 1] = count ? count->events : 0;
    }
    return TRUE;
}

static gboolean count_filled(Column *offsets, const SliceList *list, gsize slice, guint64 *filled,
                             Cancel *cancel, GError **error)
{
    guint64 end = list->first_events[slice + 1];
    guint64 previous = offsets->table->slice_rows[slice];
    for (guint64 event = list->first_events[slice]; event < end; event += BATCH) {
        guint64 starts[BATCH];
        gsize count = MIN(end - event, BATCH);
        if (!column_read(offsets, event, count, (guint8 *)starts, cancel, error))
            return FALSE;
        for (gsize i = 0; i < count; previous = starts[i++])
            *filled += starts[i] > previous;
    }
    *filled += offsets->table->slice_rows[slice + 1] > previous;
    return TRUE;
}

static gboolean count_parts(const Taker *taker, uid_t user, Cancel *cancel, GError **error)
{
    guint n_banks = taker->tables->len - 1;
    g_autoptr(Reader) reader = reader_new(taker->dataset, user, READER_FIXED);
    g_autofree Column **offsets = g_new(Column *, n_banks + 1);
    for (guint i = 0; i < n_banks; i++)
        offsets[i] = reader_column(reader, table_at(taker, i), (ColumnId){COLUMN_OFFSETS});
    for (gsize slice = 0; slice < taker->list->n_slices; slice++)
        for (guint i = 0; !is_whole(taker->list, slice) && i < n_banks; i++)
            if (is_bank_with_rows(table_at(taker, i)) &&
                !count_filled(offsets[i], taker->list, slice, &filled_of(taker, i)[slice + 1],
                              cancel, error))
                return FALSE;
    return TRUE;
}

static gboolean count_all(Taker *taker, const Request *hint, uid_t user, Cancel *cancel,
                          GError **error)
{
    gboolean has_parts = FALSE;
    for (gsize slice = 0; slice < taker->list->n_slices; slice++)
        has_parts = has_parts || !is_whole(taker->list, slice);

    Scanner *scanner = taker->dataset->tools->scanner;
    PassVisitor visitor = {.visit = note_record, .data = taker};
    g_autoptr(Request) request =
        hint ? request_copy(hint) : request_new(taker->dataset->dictionary, BREADTH_NONE);
    request->index = CONTENT_COUNTS;
    request->counts_whole_records = TRUE;
    if (!hint)
        return !has_parts && pass_recall(scanner, taker->list, request, &visitor);
    return pass_run(scanner, taker->list, request, &visitor, cancel, error) &&
           (!has_parts || count_parts(taker, user, cancel, error));
}

const Census *census_take(const GPtrArray *tables, const Request *hint, uid_t user, Cancel *cancel,
                          GError **error)
{
    const Table *events = tables->pdata[tables->len - 1];
    Dataset *dataset = events->dataset;
    const Census *known = dataset_recall(dataset, tables);
    if (known)
        return known;

    gsize size = sizeof(Census) + tables->len * sizeof(guint64 *);
    for (guint i = 0; i < tables->len; i++)
        size += is_bank_with_rows(tables->pdata[i]) ? (events->n_slices + 1) * sizeof(guint64) : 0;
    if (!metadata_can_afford(dataset->tools->metadata, size, error)) {
        g_prefix_error(error, "%s: ", dataset->location);
        return NULL;
    }
    g_autofree Census *census = g_malloc0(size);
    guint64 *room = (guint64 *)&census->filled[tables->len];
    for (guint i = 0; i < tables->len; i++) {
        const Table *table = tables->pdata[i];
        census->filled[i] = is_bank_with_rows(table) ? room : table->slice_rows;
        room += is_bank_with_rows(table) ? events->n_slices + 1 : 0;
    }
    Taker taker = {tables, dataset, dataset_slices(dataset, NULL, NULL, NULL), census};
    if (!count_all(&taker, hint, user, cancel, error))
        return NULL;

    for (guint i = 0; i < tables->len; i++) {
        guint64 *filled = filled_of(&taker, i);
        for (gsize s = 0; is_bank_with_rows(tables->pdata[i]) && s < events->n_slices; s++)
            filled[s + 1] += filled[s];
    }
    census->location = dataset->location;
    return dataset_remember(dataset, tables, g_steal_pointer(&census), size, g_free);
}
