/* The calling thread fills a record for each tag. Full ones go to threads that compress them, take
 * their positions in turn, and write them. */
#include "view/hipo/skim.h"

#include "base/threads.h"
#include "engine/core/shares.h"
#include "hipo/bytes.h"
#include "view/hipo/frame.h"

/* What writers usually put into a record. One event may be larger. */
#define RECORD_BYTES ((gsize)8 << 20)
#define RECORD_EVENTS 100000U
#define INDEX_BYTES (RECORD_EVENTS * sizeof(guint32))
#define MAX_OPEN 8 /* records that are being filled */

/* A record on its way, with buffers that are used again. */
typedef struct {
    WireRecord record;
    GArray *lengths; /* guint32, of its events */
    gsize capacity;  /* for the events */
    guint8 *plain;   /* the events, behind space for the index */
    guint8 *stored;
    guint64 turn;
} Draft;

/* Where an event's run is. */
typedef struct {
    const HipoSchema *bank; /* or NULL */
    gsize start;            /* the widths of the columns before it */
} RunColumn;

typedef struct {
    Cache *cache;
    SkimSink sink;
    RunColumn run;
    GThreadPool *pool;
    guint most_busy;

    /* The calling thread's, like the files in totals. */
    GQueue open;      /* Draft, the least recently used first */
    const File *file; /* of the last events */
    gboolean file_has_run;

    GMutex lock; /* guards the rest */
    GCond changed;
    Frame *frame;
    SkimTotals *totals;
    GQueue idle; /* Draft */
    guint busy;
    guint64 turns_given;
    guint64 turns_taken;
    GError *fault;
} Skim;

static gsize draft_size(gsize capacity)
{
    return capacity ? INDEX_BYTES + capacity + wire_bound(INDEX_BYTES + capacity) : 0;
}

/* Of an empty draft. */
static void draft_resize(const Skim *skim, Draft *draft, gsize capacity)
{
    cache_charge(skim->cache, (gssize)draft_size(capacity) - (gssize)draft_size(draft->capacity));
    g_free(draft->plain);
    draft->capacity = capacity;
    draft->plain = g_malloc(draft_size(capacity));
    draft->stored = capacity ? draft->plain + INDEX_BYTES + capacity : NULL;
}

static RunColumn find_run(const HipoDictionary *banks)
{
    for (guint i = 0; i < hipo_dictionary_count(banks); i++) {
        RunColumn run = {hipo_dictionary_at(banks, i)};
        if (!g_str_equal(run.bank->name, "RUN::config"))
            continue;
        for (guint c = 0; c < run.bank->n_columns; run.start += run.bank->columns[c++].width)
            if (g_str_equal(run.bank->columns[c].name, "run") &&
                run.bank->columns[c].type == HIPO_INT32)
                return run;
    }
    return (RunColumn){0};
}

static gint32 run_of(RunColumn run, const guint8 *event)
{
    guint32 sought = (guint32)hipo_node_header(run.bank->id, HIPO_NODE_BANK, 0);
    const guint8 *end = event + hipo_load32(event + HIPO_EVENT_LENGTH_AT);
    for (const guint8 *node = event + HIPO_EVENT_HEADER_BYTES; node < end;) {
        gsize length = hipo_load32(node + 4) & HIPO_NODE_LENGTH_MASK;
        const guint8 *payload = node + HIPO_NODE_HEADER_BYTES;
        if (hipo_load32(node) == sought && length >= run.bank->row_width)
            return (gint32)hipo_load32(payload + length / run.bank->row_width * run.start);
        node = payload + length;
    }
    return 0;
}

static void note_run(SkimTotals *totals, gint32 run)
{
    if (run != 0) {
        totals->first_run = totals->first_run ? MIN(totals->first_run, run) : run;
        totals->last_run = totals->last_run ? MAX(totals->last_run, run) : run;
    }
}

static void compress_and_write(gpointer task, gpointer data)
{
    Draft *draft = task;
    Skim *skim = data;
    gsize index = draft->record.events * sizeof(guint32);
    const guint8 *plain = memcpy(draft->plain + INDEX_BYTES - index, draft->lengths->data, index);
    wire_write_record(&draft->record, plain, TRUE, draft->stored);
    SkimTotals runs = {0};
    const guint8 *event = plain + index;
    for (guint i = 0; skim->run.bank && i < draft->lengths->len; i++) {
        note_run(&runs, run_of(skim->run, event));
        event += g_array_index(draft->lengths, guint32, i);
    }

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&skim->lock);
    while (skim->turns_taken != draft->turn)
        g_cond_wait(&skim->changed, &skim->lock);
    skim->turns_taken++;
    g_cond_broadcast(&skim->changed);
    note_run(skim->totals, runs.first_run);
    note_run(skim->totals, runs.last_run);
    skim->totals->events_out += draft->record.events;
    guint64 position = frame_end(skim->frame);
    g_autoptr(GError) fault = NULL;
    if (!skim->fault && frame_add_record(skim->frame, &draft->record, &fault)) {
        g_mutex_unlock(&skim->lock);
        skim->sink.write(skim->sink.data, position, wire_record_length(&draft->record),
                         draft->stored, &fault);
        g_mutex_lock(&skim->lock);
    }
    if (!skim->fault)
        skim->fault = g_steal_pointer(&fault);
    g_queue_push_head(&skim->idle, draft);
    skim->busy--;
    g_cond_broadcast(&skim->changed);
}

static void close_draft(Skim *skim, Draft *draft)
{
    g_queue_remove(&skim->open, draft);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&skim->lock);
    while (skim->busy == skim->most_busy)
        g_cond_wait(&skim->changed, &skim->lock);
    skim->busy++;
    draft->turn = skim->turns_given++;
    g_thread_pool_push(skim->pool, draft, NULL);
}

static Draft *open_draft(Skim *skim, const Batch *batch, gsize capacity)
{
    if (skim->open.length == MAX_OPEN)
        close_draft(skim, g_queue_peek_head(&skim->open));
    g_mutex_lock(&skim->lock);
    Draft *draft = g_queue_pop_head(&skim->idle);
    g_mutex_unlock(&skim->lock);
    if (!draft) {
        draft = g_new0(Draft, 1);
        draft->lengths = g_array_new(FALSE, FALSE, sizeof(guint32));
    }
    if (draft->capacity != capacity)
        draft_resize(skim, draft, capacity);
    draft->record = (WireRecord){.tag = batch->tag, .user_word = batch->user_word};
    g_array_set_size(draft->lengths, 0);
    g_queue_push_tail(&skim->open, draft);
    return draft;
}

static gboolean has_space(const Draft *draft, gsize length)
{
    const WireRecord *record = &draft->record;
    return record->events == 0 ||
           (record->events < RECORD_EVENTS &&
            (record->events + 1) * sizeof(guint32) + record->data_length + length <= RECORD_BYTES);
}

/* The record that takes an event of this length. A tag has one at a time, which keeps its order. */
static Draft *draft_for(Skim *skim, const Batch *batch, gsize length)
{
    GList *link = skim->open.tail;
    while (link && ((Draft *)link->data)->record.tag != batch->tag)
        link = link->prev;
    Draft *draft = link ? link->data : NULL;
    if (draft && draft->record.user_word == batch->user_word && has_space(draft, length)) {
        g_queue_unlink(&skim->open, link);
        g_queue_push_tail_link(&skim->open, link);
        return draft;
    }
    if (draft)
        close_draft(skim, draft);
    return open_draft(skim, batch, MAX(length, RECORD_BYTES));
}

static void count_file(Skim *skim, const Batch *batch)
{
    if (batch->count > 0 && batch->file != skim->file) {
        skim->file = batch->file;
        skim->file_has_run = FALSE;
        skim->totals->files++;
    }
    for (guint32 i = 0; skim->run.bank && !skim->file_has_run && i < batch->count; i++) {
        skim->file_has_run = run_of(skim->run, batch->bytes + batch->starts[i]) != 0;
        skim->totals->files_with_run += skim->file_has_run;
    }
}

static gboolean add_batch(gpointer data, const Batch *batch, GError **error)
{
    Skim *skim = data;
    const guint32 *starts = batch->starts;
    count_file(skim, batch);
    g_mutex_lock(&skim->lock);
    gboolean ok = !skim->fault && frame_note_file(skim->frame, batch->file, error);
    g_mutex_unlock(&skim->lock);
    for (guint32 first = 0, end = 0; ok && first < batch->count; first = end) {
        Draft *draft = draft_for(skim, batch, starts[first + 1] - starts[first]);
        guint8 *to = draft->plain + INDEX_BYTES + draft->record.data_length;
        for (; end < batch->count && has_space(draft, starts[end + 1] - starts[end]); end++) {
            guint32 length = starts[end + 1] - starts[end];
            g_array_append_val(draft->lengths, length);
            draft->record.events++;
            draft->record.data_length += length;
        }
        memcpy(to, batch->bytes + starts[first], starts[end] - starts[first]);
    }
    return ok;
}

/* Waits for the records that are written, and frees all. Fails if one of those has failed. */
static gboolean end_drafts(Skim *skim, GError **error)
{
    threads_finish(skim->pool);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&skim->lock);
    for (Draft *draft;
         (draft = g_queue_pop_head(&skim->open)) || (draft = g_queue_pop_head(&skim->idle));) {
        draft_resize(skim, draft, 0);
        g_array_unref(draft->lengths);
        g_free(draft);
    }
    if (!skim->fault)
        return TRUE;
    g_clear_error(error);
    g_propagate_error(error, skim->fault);
    return FALSE;
}

static gboolean write_frame(Frame *frame, SkimSink sink, SkimTotals *totals, GError **error)
{
    g_autoptr(GPtrArray) files = whole_events_files(frame->whole);
    for (guint i = 0; i < files->len; i++) {
        const File *file = files->pdata[i];
        totals->bytes_in += file->stat.size;
        for (guint32 record = 0; record < file->outline->records->len; record++)
            totals->events_in += file_record(file, record)->events;
    }
    if (!frame_finish(frame, error))
        return FALSE;
    gsize head_size = g_array_index(frame->positions, guint64, 0);
    g_autofree guint8 *head = g_malloc(head_size);
    frame_put_head(frame, &(Range){0, head_size, head});
    gsize size = 0;
    const guint8 *trailer = g_bytes_get_data(frame->trailer, &size);
    totals->bytes_out = frame_end(frame) + size;
    return sink.write(sink.data, frame_end(frame), size, trailer, error) &&
           sink.write(sink.data, 0, head_size, head, error);
}

gboolean skim_write(Dataset *dataset, guint threads, SkimSink sink, SkimTotals *totals,
                    Cancel *cancel, GError **error)
{
    g_autoptr(WholeEvents) whole = whole_events_new(dataset);
    g_autoptr(Frame) frame = frame_new(whole, TRUE);
    Skim skim = {dataset_cache(dataset), sink, find_run(whole_events_dictionary(whole)),
                 .frame = frame, .totals = totals};
    *totals = (SkimTotals){0};
    guint64 memory = share_of(cache_limit(skim.cache), SHARE_KEPT);
    skim.most_busy = (guint)CLAMP(memory / draft_size(RECORD_BYTES), 1, threads);
    if (!(skim.pool = threads_start(skim.most_busy, compress_and_write, &skim, error)))
        return FALSE;
    g_mutex_init(&skim.lock);
    g_cond_init(&skim.changed);

    gboolean ok = whole_events_visit_all(whole, FALSE, add_batch, &skim, cancel, error);
    while (ok && skim.open.length > 0)
        close_draft(&skim, g_queue_peek_head(&skim.open));
    ok = end_drafts(&skim, error) && ok;
    g_cond_clear(&skim.changed);
    g_mutex_clear(&skim.lock);
    return ok && write_frame(frame, sink, totals, error);
}
