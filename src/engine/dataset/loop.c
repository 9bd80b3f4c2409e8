/* A part is finished once all of the loop's columns have been read in it, and the latest to its
 * end. Its memory is given up when another part is entered, so a reader may go back until then. */
#include "engine/dataset/loop.h"

#include "engine/dataset/dataset_private.h"
#include "engine/scan/allowance.h"

/* The first reader has shown its columns once it has done nothing for this long. */
#define QUIET_US (100 * G_TIME_SPAN_MILLISECOND)
#define MOST_WAITS 50

/* A part that somebody is reading. */
typedef struct {
    guint64 number;
    guint64 last_use; /* the loop's entries at that time */
    ColumnSet *read;
    Digest id;     /* of its blocks, once a column has been read */
    guint64 bytes; /* of those columns */
    gboolean is_at_end;
    gboolean is_passing;
} Visit;

typedef struct {
    GMutex lock;        /* guards the rest */
    ColumnSet *columns; /* of the files' own dictionary, whatever narrows or joins it */
    guint64 part_bytes; /* what they take in the fullest part so far */
    GPtrArray *visits;
    guint64 entries;
    guint64 notes;
    guint64 first;   /* the part that was entered first */
    guint64 latest;  /* and last */
    guint64 unbegun; /* the first part after those that were begun ahead */
    gboolean knows_columns;
} Loop;

static void visit_free(gpointer visit)
{
    column_set_free(((Visit *)visit)->read);
    g_free(visit);
}

static void loop_free(gpointer pointer)
{
    Loop *loop = pointer;
    g_ptr_array_unref(loop->visits);
    column_set_free(loop->columns);
    g_mutex_clear(&loop->lock);
    g_free(loop);
}

static Loop *loop_of(const Dataset *dataset)
{
    static const char key;
    Dataset *cut = dataset->part->parent;
    Loop *loop = dataset_recall(cut, &key);
    if (loop)
        return loop;
    loop = g_new(Loop, 1);
    *loop =
        (Loop){.columns = column_set_new(), .visits = g_ptr_array_new_with_free_func(visit_free)};
    g_mutex_init(&loop->lock);
    return dataset_remember(cut, &key, loop, sizeof *loop, loop_free);
}

static Span span_of(const Dataset *dataset, guint64 number)
{
    return g_array_index(dataset->part->parent->spans, Span, number);
}

static Visit *find_visit(const Loop *loop, guint64 number)
{
    for (guint i = 0; i < loop->visits->len; i++)
        if (((Visit *)loop->visits->pdata[i])->number == number)
            return loop->visits->pdata[i];
    return NULL;
}

/* Workers that start together would each read their first part several times. So they wait for the
 * one that came first. This releases the lock meanwhile. */
static void await_columns(Loop *loop, const Scanner *scanner)
{
    guint64 progress = G_MAXUINT64;
    for (guint waits = 0; !loop->knows_columns && waits < MOST_WAITS; waits++) {
        guint64 earlier = progress;
        progress = loop->notes + counters_copy(scanner->counters).records_read;
        if (progress == earlier || cancel_is_requested(scanner->stopping))
            break;
        g_mutex_unlock(&loop->lock);
        g_usleep(QUIET_US);
        g_mutex_lock(&loop->lock);
    }
}

static void give_up_memory(const Dataset *dataset, const Visit *visit)
{
    Span span = span_of(dataset, visit->number);
    const File *file = g_array_index(dataset->members, Member, span.member).file;
    cache_give_up(dataset_cache(dataset), &visit->id, span.first, span.end);
    if (file && !digest_equal(&file->id, &visit->id))
        cache_give_up(dataset_cache(dataset), &file->id, span.first, span.end);
}

/* Forgets the finished parts, and the abandoned ones. Returns how many others are in use. */
static guint leave_finished(Loop *loop, const Dataset *dataset)
{
    guint most_readers = scheduler_most_depth(dataset->tools->scanner->scheduler);
    guint in_use = 0;
    for (guint i = loop->visits->len; i-- > 0;) {
        const Visit *visit = loop->visits->pdata[i];
        gboolean is_finished = visit->is_at_end && column_set_contains(visit->read, loop->columns);
        loop->part_bytes = MAX(loop->part_bytes, visit->bytes);
        in_use += !is_finished && visit->last_use == loop->entries;
        if (is_finished)
            give_up_memory(dataset, visit);
        if (is_finished || loop->entries - visit->last_use > most_readers)
            g_ptr_array_remove_index_fast(loop->visits, i);
    }
    return in_use;
}

/* Enough to keep the scheduler busy, as far as the memory holds their columns. */
static guint64 parts_ahead(const Loop *loop, const Dataset *dataset, guint in_use)
{
    const Scanner *scanner = dataset->tools->scanner;
    Span span = dataset->part->choice.span;
    guint64 wanted = 1 + scheduler_depth(scanner->scheduler) / MAX(span.end - span.first, 1);
    guint64 held = share_of(cache_limit(scanner->cache), SHARE_KEPT) / MAX(loop->part_bytes, 1);
    return MIN(wanted, held - MIN(held, in_use + 1));
}

/* Whether the columns of this many parts should go to the disk cache, and can without a wait. */
static gboolean may_save(const Loop *loop, const Dataset *dataset, guint64 parts)
{
    const Scanner *scanner = dataset->tools->scanner;
    double all = (double)loop->part_bytes * dataset->part->parent->spans->len;
    return all < allowance_on_disk(scanner) &&
           cache_has_space(scanner->cache, parts * loop->part_bytes);
}

/* The parts from *first up to *end are then to be begun. */
static Visit *add_visit(Loop *loop, const Dataset *dataset, guint64 *first, guint64 *end)
{
    guint64 number = dataset->part->part_number;
    guint in_use = leave_finished(loop, dataset);
    if (loop->entries == 0 || (number == 0 && loop->visits->len == 0)) {
        /* A loop that starts again may want other columns. */
        column_set_free(loop->columns);
        loop->columns = column_set_new();
        loop->first = number;
        loop->part_bytes = loop->unbegun = 0;
    }
    loop->knows_columns = number != loop->first;

    guint64 ahead = parts_ahead(loop, dataset, in_use);
    if (loop->columns->banks->len > 0 && number > loop->latest &&
        number - loop->latest <= ahead + 1) {
        *first = MAX(number, loop->unbegun);
        *end = MIN(number + 1 + ahead, dataset->part->parent->spans->len);
    }
    loop->unbegun = MAX(*end, number + 1);
    loop->latest = number;
    loop->entries++;

    Visit *visit = g_new(Visit, 1);
    *visit = (Visit){number, .read = column_set_new(),
                     .is_passing = loop->knows_columns && !may_save(loop, dataset, ahead + 1)};
    g_ptr_array_add(loop->visits, visit);
    return visit;
}

void loop_enter(Dataset *dataset, Request *request)
{
    Loop *loop = loop_of(dataset);
    guint64 number = dataset->part->part_number;
    guint64 first = 0;
    guint64 end = 0;
    g_mutex_lock(&loop->lock);
    if (loop->entries > 0 && number != loop->first && loop->columns->banks->len == 0)
        await_columns(loop, dataset->tools->scanner);
    Visit *visit = find_visit(loop, number);
    if (!visit)
        visit = add_visit(loop, dataset, &first, &end);
    visit->last_use = loop->entries;

    request->is_part = TRUE;
    request->is_passing = visit->is_passing;
    request->is_first_part = number == loop->first;
    column_set_merge(request->declared, loop->columns);
    if (!request->is_first_part && loop->columns->banks->len > 0) {
        column_set_free(request->habitual);
        request->habitual = column_set_new();
    }
    g_mutex_unlock(&loop->lock);

    for (; first < end; first++)
        dataset_begin(dataset, span_of(dataset, first), request);
}

/* In memory, as far as the row counts are at hand. */
static guint64 size_of(Dataset *dataset, BankPart column)
{
    const Table *table =
        table_is_counted(dataset, column.bank) ? dataset_recall(dataset, column.bank) : NULL;
    if (!table || column.part == PART_OFFSETS)
        return table ? table->events * sizeof(guint32) : 0;
    return table->rows * column.bank->columns[column.part - 1].width;
}

void loop_note(Dataset *dataset, BankPart column, gboolean is_at_end)
{
    const Dictionary *whole = dictionary_whole(dataset->dictionary);
    const HipoSchema *bank = dictionary_translate(dataset->dictionary, column.bank, whole);
    if (!bank || bank->id & HIPO_ID_COMPOSITE)
        return;
    guint part = dictionary_match_part(column.bank, column.part, bank);
    guint64 offsets_size = size_of(dataset, (BankPart){column.bank, PART_OFFSETS});
    guint64 size = size_of(dataset, column);
    const SliceList *list = dataset_slices(dataset, NULL, NULL, NULL);

    Loop *loop = loop_of(dataset);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&loop->lock);
    loop->notes++;
    column_set_add(loop->columns, bank, part);
    Visit *visit = find_visit(loop, dataset->part->part_number);
    if (!visit)
        return;
    visit->is_at_end = is_at_end;
    visit->bytes += column_set_add(visit->read, bank, PART_OFFSETS) ? offsets_size : 0;
    visit->bytes += column_set_add(visit->read, bank, part) ? size : 0;
    if (list->n_slices > 0)
        visit->id = filter_id(list->filter, slices_file(list, 0), list->slices[0].member);
}
