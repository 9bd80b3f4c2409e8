/* The columns of a reader, and the readahead that they share. */
#include "engine/dataset/reader.h"

#include "engine/dataset/dataset_private.h"
#include "engine/scan/stored.h"

struct Reader {
    Dataset *dataset;
    uid_t user;
    ReaderKind kind;
    gboolean is_borrowed; /* its readahead */

    GMutex lock;          /* guards the rest */
    Request *request;     /* until there is a readahead */
    Readahead *readahead; /* NULL until a table shows that the slices are known */
    GHashTable *columns;  /* a set of Column */
    ColumnSet *added;     /* with the joined columns as they are */
    GHashTable *restored; /* the members whose stored row counts reader_count() has looked for */
};

static guint column_hash(gconstpointer pointer)
{
    const Column *column = pointer;
    return g_direct_hash(column->table) + column->id.index * N_COLUMN_KINDS + column->id.kind;
}

static gboolean column_equal(gconstpointer left, gconstpointer right)
{
    const Column *a = left;
    const Column *b = right;
    return a->table == b->table && a->id.kind == b->id.kind && a->id.index == b->id.index;
}

static void column_free(gpointer pointer)
{
    Column *column = pointer;
    g_clear_pointer(&column->stored, stored_column_free);
    g_free(column);
}

Reader *reader_new_for(Dataset *dataset, uid_t user, const Request *request)
{
    Reader *reader = g_new(Reader, 1);
    *reader =
        (Reader){dataset,
                 user,
                 READER_FIXED,
                 .request = request ? request_copy(request) : NULL,
                 .columns = g_hash_table_new_full(column_hash, column_equal, column_free, NULL),
                 .added = column_set_new(),
                 .restored = g_hash_table_new(NULL, NULL)};
    g_mutex_init(&reader->lock);
    return reader;
}

Reader *reader_new(Dataset *dataset, uid_t user, ReaderKind kind)
{
    g_autoptr(Request) request = dataset_request(dataset, user);
    request->is_whole_query = kind == READER_QUERY || kind == READER_THREAD;
    Reader *reader = reader_new_for(dataset, user, request);
    reader->kind = kind;
    return reader;
}

void reader_free(Reader *reader)
{
    if (!reader->is_borrowed)
        g_clear_pointer(&reader->readahead, readahead_free);
    g_clear_pointer(&reader->request, request_free);
    g_hash_table_unref(reader->columns);
    g_hash_table_unref(reader->restored);
    column_set_free(reader->added);
    g_mutex_clear(&reader->lock);
    g_free(reader);
}

static Readahead *readahead_of(Reader *reader)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
    if (reader->readahead)
        return reader->readahead;
    g_autoptr(Request) request = g_steal_pointer(&reader->request);
    reader->readahead = readahead_new(reader->dataset->tools->scanner,
                                      dataset_slices(reader->dataset, NULL, NULL, NULL), request);
    if (reader->kind != READER_FIXED)
        readahead_share_starts(reader->readahead);
    if (reader->kind == READER_GROWING || reader->kind == READER_QUERY)
        readahead_expect_more(reader->readahead, 0, 0);
    if (reader->kind == READER_QUERY)
        readahead_claim_lag(reader->readahead);
    return reader->readahead;
}

Reader *reader_borrow(Reader *lender)
{
    Reader *reader = reader_new_for(lender->dataset, lender->user, NULL);
    reader->is_borrowed = TRUE;
    reader->readahead = readahead_of(lender);
    return reader;
}

/* slice_rows is NULL unless the whole dataset has been counted. */
static void add_column(Reader *reader, const HipoSchema *bank, ColumnId id,
                       const guint64 *slice_rows)
{
    BankPart part = column_part(bank, id);
    if (!part.bank)
        return;
    g_mutex_lock(&reader->lock);
    column_set_choose(reader->added, part.bank, part.part);
    g_mutex_unlock(&reader->lock);
    g_autoptr(GArray) inputs = column_inputs(bank, id);
    for (guint i = 0; i < inputs->len; i++) {
        BankPart input = g_array_index(inputs, BankPart, i);
        readahead_add(readahead_of(reader), input, input.bank == bank ? slice_rows : NULL);
    }
}

void reader_expect_more(Reader *reader, gsize first, gsize end)
{
    readahead_expect_more(readahead_of(reader), first, end);
}

void reader_add(Reader *reader, const HipoSchema *bank, ColumnId id)
{
    add_column(reader, bank, id, NULL);
}

void reader_add_all(Reader *reader, const ColumnSet *columns)
{
    readahead_add_all(readahead_of(reader), columns);
}

void reader_remove(Reader *reader, const HipoSchema *bank, ColumnId id)
{
    BankPart part = column_part(bank, id);
    if (!part.bank)
        return;
    /* Joined columns share their inputs with each other, and with stored ones. */
    g_autoptr(ColumnSet) needed = column_set_new();
    g_mutex_lock(&reader->lock);
    column_set_remove(reader->added, part.bank, part.part);
    column_set_merge(needed, reader->added);
    g_mutex_unlock(&reader->lock);
    g_autoptr(GArray) inputs = column_inputs(bank, id);
    for (guint i = 0; i < inputs->len; i++) {
        BankPart input = g_array_index(inputs, BankPart, i);
        const BankParts *entry = g_hash_table_lookup(needed->by_bank, input.bank);
        if (!entry || !entry->parts[input.part])
            readahead_remove(readahead_of(reader), input);
    }
}

Column reader_column_of(Reader *reader, const Table *table, ColumnId id)
{
    gboolean is_whole = table == dataset_recall(reader->dataset, table->bank);
    if (table->rows > 0)
        add_column(reader, table->bank, id, is_whole ? table->slice_rows : NULL);
    return (Column){.type = column_type(table->bank, id),
                    .rows = id.kind == COLUMN_OFFSETS ? table->events + 1 : table->rows,
                    .table = table,
                    .id = id,
                    .user = reader->user,
                    .readahead = readahead_of(reader)};
}

Column *reader_column(Reader *reader, const Table *table, ColumnId id)
{
    Column model = reader_column_of(reader, table, id);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
    Column *column = g_hash_table_lookup(reader->columns, &model);
    if (column)
        return column;

    Scanner *scanner = reader->dataset->tools->scanner;
    BankPart part = column_part(table->bank, id);
    if (scanner->restorer->disk && reader->kind == READER_FIXED && !reader->is_borrowed &&
        part.part != PART_OFFSETS && !model.type->formula)
        model.stored = stored_column_new(scanner, dataset_slices(reader->dataset, NULL, NULL, NULL),
                                         model.readahead, part);
    column = g_memdup2(&model, sizeof model);
    g_hash_table_add(reader->columns, column);
    return column;
}

/* Stored counts spare reading the records in which a bank has no rows. */
static void restore_counts(Reader *reader, gsize slice)
{
    const SliceList *list = dataset_slices(reader->dataset, NULL, NULL, NULL);
    guint32 member = list->slices[slice].member;
    g_mutex_lock(&reader->lock);
    gboolean is_new = g_hash_table_add(reader->restored, GUINT_TO_POINTER(member));
    g_mutex_unlock(&reader->lock);
    if (is_new)
        restore_index(reader->dataset->tools->scanner->restorer, slices_file(list, slice),
                      list->filter, member);
}

Table *reader_count(Reader *reader, const HipoSchema *bank, gsize first, gsize end, Cancel *cancel,
                    GError **error)
{
    reader_add(reader, bank, (ColumnId){COLUMN_OFFSETS});
    for (gsize i = first; i < end; i++)
        restore_counts(reader, i);
    return table_count_slices(reader->dataset, bank, readahead_of(reader), first, end, cancel,
                              error);
}

void reader_give_up(Reader *reader, gsize first, gsize end)
{
    const SliceList *list = dataset_slices(reader->dataset, NULL, NULL, NULL);
    if (first == end || list->slices[first].member != list->slices[end - 1].member)
        return;
    Digest id = filter_id(list->filter, slices_file(list, first), list->slices[first].member);
    cache_give_up(dataset_cache(reader->dataset), &id, list->slices[first].record,
                  list->slices[end - 1].record + 1);
}
