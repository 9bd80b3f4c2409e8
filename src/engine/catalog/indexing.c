/* A pass without a limit on what it keeps, and then a read of whatever that has left out. */
#include "engine/catalog/indexing.h"

#include "engine/catalog/catalog_private.h"
#include "engine/dataset/table.h"
#include "engine/file/shared_index.h"
#include "engine/scan/pass.h"
#include "engine/scan/readahead.h"

/* What goes into the shared index. */
typedef struct {
    const SliceList *list;
    GPtrArray *records; /* the counts of each as GBytes, or NULL; itself NULL if none are wanted */
} Counts;

static gboolean copy_counts(gpointer data, gsize slice, const Block *block,
                            G_GNUC_UNUSED GError **error)
{
    const Counts *counts = data;
    guint32 record = counts->list->slices[slice].record;
    if (counts->records) {
        g_ptr_array_set_size(counts->records, (gint)record);
        g_ptr_array_add(counts->records, g_bytes_new(block_part(block, 0), block->parts[0].length));
    }
    return TRUE;
}

static gboolean count_rows(Scanner *scanner, const SliceList *list, const Request *request,
                           const char *shared_index, Cancel *cancel, GError **error)
{
    g_autoptr(GPtrArray) records =
        shared_index ? g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref) : NULL;
    PassVisitor visitor = {.visit = copy_counts, .data = &(Counts){list, records}};
    if (!pass_run(scanner, list, request, &visitor, cancel, error))
        return FALSE;
    return !records || records->len == 0 ||
           shared_index_write(shared_index, slices_file(list, 0), records, cancel, error);
}

static gboolean fetch_parts(Readahead *readahead, const Table *table, const BankParts *bank,
                            gsize slice, Cancel *cancel, GError **error)
{
    if (table->slice_rows[slice] == table->slice_rows[slice + 1])
        return TRUE;
    readahead_advance(readahead, slice, table->n_slices);
    for (guint part = 0; part < parts_in_bank(bank->bank); part++) {
        if (!bank->parts[part])
            continue;
        Block *block =
            readahead_get(readahead, slice, &(BankPart){bank->bank, part}, cancel, error);
        if (!block)
            return FALSE;
        cache_release(dataset_cache(table->dataset), block);
    }
    return TRUE;
}

/* The pass reads no record whose row index is in the cache already. */
static gboolean fetch_kept(Dataset *dataset, const SliceList *list, Cancel *cancel, GError **error)
{
    const ColumnSet *kept = dataset->dictionary->kept;
    g_autoptr(Request) request = request_new(dataset->dictionary, BREADTH_DECLARED);
    request->is_unlimited = TRUE;
    g_autoptr(Readahead) readahead = readahead_new(dataset->tools->scanner, list, request);
    g_autofree const Table **tables = g_new(const Table *, kept->banks->len + 1);
    for (guint b = 0; b < kept->banks->len; b++) {
        const BankParts *bank = column_set_at(kept, b);
        tables[b] = table_count(dataset, bank->bank, request, cancel, error);
        if (!tables[b])
            return FALSE;
        for (guint part = 0; part < parts_in_bank(bank->bank); part++)
            if (bank->parts[part])
                readahead_add(readahead, (BankPart){bank->bank, part}, tables[b]->slice_rows);
    }

    for (gsize slice = 0; slice < list->n_slices; slice++)
        for (guint b = 0; b < kept->banks->len; b++)
            if (!fetch_parts(readahead, tables[b], column_set_at(kept, b), slice, cancel, error))
                return FALSE;
    return TRUE;
}

/* A mount may lose entries without a word, but whoever fills the cache counts on them. */
static gboolean check_space(const Scanner *scanner, GError **error)
{
    Disk *disk = scanner->restorer->disk;
    if (!disk_has_skipped(disk) &&
        counters_copy(scanner->counters).disk_bytes_written <= disk_limit(disk))
        return TRUE;
    g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_NOSPC,
                        "the cache cannot hold all that was indexed; raise cache_size=");
    return FALSE;
}

gboolean index_file(Catalog *catalog, Saver *saver, const char *shared_index, const char *path,
                    Cancel *cancel, GError **error)
{
    Scanner *scanner = catalog->tools->scanner;
    cache_never_lose(scanner->cache);
    g_autoptr(Dataset) dataset = catalog_file(catalog, path, cancel, error);
    if (!dataset || !dataset_check_sound(dataset, error))
        return FALSE;

    g_autoptr(Request) request = request_new(dataset->dictionary, BREADTH_USUAL);
    request->index = CONTENT_COUNTS;
    request->is_unlimited = TRUE;
    const SliceList *list = dataset_slices(dataset, request, cancel, error);
    if (!list || !count_rows(scanner, list, request, shared_index, cancel, error))
        return FALSE;
    if (disk_takes(scanner->restorer->disk, DISK_COLUMNS) &&
        !fetch_kept(dataset, list, cancel, error))
        return FALSE;

    if (saver_save(saver, error) && check_space(scanner, error))
        return TRUE;
    g_prefix_error(error, "%s: ", dataset->location);
    return FALSE;
}
