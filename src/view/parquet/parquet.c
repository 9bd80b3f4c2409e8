/* The view for a Parquet file: sends each part of a read to the magic, a chunk or the footer. */
#include "view/parquet/parquet.h"

#include "base/search.h"
#include "view/events.h"
#include "view/parquet/footer.h"

typedef struct {
    const ViewSpec *spec;
    const Layout *layout;
    guint n_readers;

    GMutex lock;      /* guards readers; the other fields do not change */
    Reader **readers; /* each NULL until it is first needed */
} Parquet;

static const char events_key;

static gboolean shows_events(const ViewSpec *spec)
{
    return spec->format == VIEW_EVENTS_PARQUET;
}

static gboolean parquet_size_is_known(const ViewSpec *spec)
{
    return shows_events(spec) ? events_census_is_known(spec)
                              : table_is_counted(spec->dataset, spec->bank);
}

/* Takes over the layout, and leaves it with the dataset. */
static const Layout *complete(Dataset *dataset, gconstpointer key, Layout *begun, GError **error)
{
    g_autoptr(Layout) layout = begun;
    gsize memory = layout_memory(layout);
    if (!format_check_layout(dataset, "a Parquet file", memory, error) ||
        !layout_place(layout, error) || !footer_measure(layout, error))
        return NULL;
    return dataset_remember(dataset, key, g_steal_pointer(&layout), memory,
                            (GDestroyNotify)layout_free);
}

static const Layout *lay_out_table(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    const Table *table = format_table(spec, cancel, error);
    const Table *events =
        table ? table_count(spec->dataset, hipo_events_schema(), NULL, cancel, error) : NULL;
    if (!events)
        return NULL;
    const Layout *layout = dataset_recall(spec->dataset, table);
    if (!layout &&
        !(layout = complete(spec->dataset, table, layout_of_table(table, events), error)))
        g_prefix_error(error, "%s: ", table->bank->name);
    return layout;
}

static const Layout *lay_out_events(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    const Layout *layout = dataset_recall(spec->dataset, &events_key);
    const Census *census = layout ? NULL : events_census(spec, cancel, error);
    if (!census)
        return layout;
    layout = complete(spec->dataset, &events_key,
                      layout_of_events(events_tables(spec, NULL, NULL), census), error);
    if (!layout)
        g_prefix_error(error, "%s: ", census->location);
    return layout;
}

static const Layout *lay_out(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    return (shows_events(spec) ? lay_out_events : lay_out_table)(spec, cancel, error);
}

static gboolean parquet_size(const ViewSpec *spec, guint64 *size, Cancel *cancel, GError **error)
{
    const Layout *layout = lay_out(spec, cancel, error);
    if (layout)
        *size = layout->positions[layout->n_runs] + layout->footer_size;
    return layout != NULL;
}

static gboolean is_stored_by_column(Dataset *dataset)
{
    const DatasetSummary *summary = dataset_summary(dataset, NULL, NULL);
    for (guint i = 0; summary && i < summary->files->len; i++) {
        const HipoOutline *outline = g_array_index(summary->files, DatasetFile, i).outline;
        if (outline && outline->layout != HIPO_LAYOUT_PER_COLUMN)
            return FALSE;
    }
    return TRUE;
}

/* The columns share a reader, so that one inflation of a record serves all of a query. Where each
 * is stored apart, those of a table have their own: one that the kernel's readahead touches in
 * passing is then not read to the end. */
static gpointer parquet_open(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    const Layout *layout = lay_out(spec, cancel, error);
    if (!layout)
        return NULL;
    guint n_readers =
        !shows_events(spec) && is_stored_by_column(spec->dataset) ? layout->n_leaves : 1;
    Parquet *parquet = g_new(Parquet, 1);
    *parquet = (Parquet){spec, layout, n_readers, .readers = g_new0(Reader *, n_readers)};
    g_mutex_init(&parquet->lock);
    return parquet;
}

static void parquet_free(gpointer state)
{
    Parquet *parquet = state;
    for (guint i = 0; i < parquet->n_readers; i++)
        g_clear_pointer(&parquet->readers[i], reader_free);
    g_free(parquet->readers);
    g_mutex_clear(&parquet->lock);
    g_free(parquet);
}

static Reader *reader_of(Parquet *parquet, const Leaf *leaf)
{
    const ViewSpec *spec = parquet->spec;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&parquet->lock);
    Reader **reader = &parquet->readers[(leaf - parquet->layout->leaves) % parquet->n_readers];
    ReaderKind kind = parquet->n_readers > 1 ? READER_FIXED : READER_GROWING;
    if (!*reader)
        *reader = reader_new(spec->dataset, spec->user, shows_events(spec) ? READER_QUERY : kind);
    return *reader;
}

/* A chunk, and what a read takes of it. */
typedef struct {
    Chunk chunk;
    Reader *reader;
    Range range;
} ChunkRead;

/* All the columns join before one is read. passing is the reader to use in place of the file's
 * own, or NULL. */
static gboolean read_chunks(Parquet *parquet, Reader *passing, Range range, Cancel *cancel,
                            GError **error)
{
    const Layout *layout = parquet->layout;
    const guint64 *positions = layout->positions;
    g_autoptr(GArray) reads = g_array_new(FALSE, FALSE, sizeof(ChunkRead));
    gsize run = search_part(positions, layout->n_runs, positions[0] + range.position);
    for (range.position -= positions[run] - positions[0]; range.length > 0; run++) {
        const LayoutBank *bank = &layout->banks[run % layout->n_banks];
        for (guint i = 0; range.length > 0 && i < bank->n_leaves; i++) {
            ChunkRead read = {layout_chunk(layout, run / layout->n_banks, &bank->leaves[i])};
            read.range = range_take(&range, chunk_size(&read.chunk));
            if (read.range.length == 0)
                continue;
            read.reader = passing ? passing : reader_of(parquet, &bank->leaves[i]);
            reader_column(read.reader, bank->table, read.chunk.id);
            g_array_append_val(reads, read);
        }
    }
    for (guint i = 0; i < reads->len; i++) {
        const ChunkRead *read = &g_array_index(reads, ChunkRead, i);
        if (!chunk_read(&read->chunk, read->reader, read->range, cancel, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean parquet_read(gpointer state, guint64 position, gsize length, guint8 *bytes,
                             Cancel *cancel, GError **error)
{
    Parquet *parquet = state;
    const Layout *layout = parquet->layout;
    Range range = {position, length};
    range.bytes = bytes;
    range_put(&range, PARQUET_MAGIC, PARQUET_MAGIC_SIZE);
    Range chunks = range_take(&range, layout->positions[layout->n_runs] - PARQUET_MAGIC_SIZE);
    if (range.length == 0)
        return read_chunks(parquet, NULL, chunks, cancel, error);

    /* Readers guess where the footer begins. The columns before it are no part of their query. */
    footer_read(layout, range);
    g_autoptr(Reader) passing =
        reader_new(parquet->spec->dataset, parquet->spec->user, READER_QUERY);
    return read_chunks(parquet, passing, chunks, cancel, error);
}

const Format parquet_format = {
    .size_is_known = parquet_size_is_known,
    .size = parquet_size,
    .open = parquet_open,
    .read = parquet_read,
    .free = parquet_free,
};
