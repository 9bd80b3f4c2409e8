/* A job's records are read with one request, and then opened one after another. A split record is
 * read in pieces instead: its directory, and then the streams that are needed. */
#include "engine/fetch/job.h"

#include "engine/core/error.h"
#include "engine/fetch/advice.h"
#include "engine/fetch/derive.h"
#include "engine/fetch/sparse.h"

/* Streams that are no further apart than this are read with one request. */
#define LOCAL_GAP 2048
#define REMOTE_GAP 32768

/* One record on its way through a job. */
typedef struct {
    Job *job;
    const JobTools *tools;
    guint32 number;
    GPtrArray *tasks; /* unanswered; NULL once the record has left the job */
    GError *failure;  /* it has left the job with this, but its tasks are still to be failed */
    gboolean in_pieces;
    guint8 *bytes;
    gsize at_hand;    /* how many of its first bytes have been read */
    guint times_read; /* before this visit */
    HipoRecord *record;
    RecordFacts facts; /* once it is open */
} Visit;

/* A part of a visit that needs a worker, and may be done by another thread. */
typedef struct {
    Visit *visit;
    GError **error;
    guint8 *directory;      /* for open_directory() */
    const GPtrArray *plans; /* for inflate_streams(); NULL to select the tasks' events */
    gsize scratch_size;     /* likewise */
    gboolean ok;
} Step;

static const HipoRecordInfo *info_of(const Visit *visit)
{
    return file_record(visit->job->file, visit->number);
}

static void answer(Visit *visit, Task *task, Block *block)
{
    if (!block)
        return;
    job_answer(visit->job, task, block, NULL);
    cache_release(visit->tools->cache, block);
}

/* The record leaves the job before a failure is told, so that a second try gets a new read. Takes
 * the error. */
static void leave_job(Visit *visit, GError *error)
{
    visit->failure = error;
    for (GPtrArray *more; visit->tasks && (more = job_take_tasks(visit->job, visit->number));)
        g_ptr_array_extend_and_steal(visit->tasks, more);
}

static void tell_failure(Visit *visit)
{
    g_autoptr(GError) error = g_steal_pointer(&visit->failure);
    g_autoptr(GPtrArray) tasks = g_steal_pointer(&visit->tasks);
    for (guint i = 0; tasks && i < tasks->len; i++)
        job_answer(visit->job, tasks->pdata[i], NULL, error);
}

/* Fails all that is needed from these records. None is told before all have left. */
static void fail_run(Visit *run, guint count, const GError *cause)
{
    for (Visit *visit = run; visit < run + count; visit++) {
        GError *error = g_error_copy(cause);
        if (g_error_matches(error, ENGINE_ERROR, ENGINE_ERROR_TOO_LARGE))
            advice_add(visit->job->file, visit->number, visit->tools->stopping, &error);
        file_record_failed(visit->job->file, visit->number, &error);
        leave_job(visit, error);
    }
    for (Visit *visit = run; visit < run + count; visit++)
        tell_failure(visit);
}

/* Takes the record's next tasks that the restorer cannot meet, if there are any. */
static void take_tasks(Visit *visit, const Restorer *restorer)
{
    do {
        g_clear_pointer(&visit->tasks, g_ptr_array_unref);
        visit->tasks = job_take_tasks(visit->job, visit->number);
        for (guint i = visit->tasks ? visit->tasks->len : 0; i-- > 0;) {
            Block *block = NULL;
            if (derive_task(restorer, visit->tasks->pdata[i], &block)) {
                answer(visit, visit->tasks->pdata[i], block);
                g_ptr_array_remove_index(visit->tasks, i);
            }
        }
    } while (visit->tasks && visit->tasks->len == 0);
}

static void begin_visit(Visit *visit)
{
    take_tasks(visit, visit->tools->restorer);
    GError *damage = NULL;
    if (visit->tasks && !file_check_record(visit->job->file, visit->number, &damage)) {
        leave_job(visit, damage);
        tell_failure(visit);
    }
}

static gboolean read_bytes(Visit *visit, gsize start, gsize end, GError **error)
{
    File *file = visit->job->file;
    if (start >= end)
        return TRUE;
    return check_not_cancelled(NULL, visit->tools->stopping, error) &&
           file_read(file, info_of(visit)->position + start, end - start, visit->bytes + start,
                     visit->tools->stopping, error);
}

static gboolean read_up_to(Visit *visit, gsize end, GError **error)
{
    end = MIN(end, info_of(visit)->length);
    if (!read_bytes(visit, visit->at_hand, end, error))
        return FALSE;
    visit->at_hand = MAX(visit->at_hand, end);
    return TRUE;
}

static int by_start(gconstpointer a, gconstpointer b)
{
    guint32 left = ((const HipoRange *)a)->start;
    guint32 right = ((const HipoRange *)b)->start;
    return (left > right) - (left < right);
}

/* Removes the ranges that are in fetched, a map from start to length, and adds the others to it. */
static void drop_fetched(GArray *ranges, GHashTable *fetched)
{
    for (guint i = ranges->len; i-- > 0;) {
        const HipoRange *range = &g_array_index(ranges, HipoRange, i);
        gpointer start = GUINT_TO_POINTER(range->start);
        if (GPOINTER_TO_UINT(g_hash_table_lookup(fetched, start)) >= range->length)
            g_array_remove_index_fast(ranges, i);
        else
            g_hash_table_insert(fetched, start, GUINT_TO_POINTER(range->length));
    }
}

static gboolean read_ranges(Visit *visit, GArray *ranges, GError **error)
{
    gsize gap = source_is_remote(visit->job->file->files->source) ? REMOTE_GAP : LOCAL_GAP;
    g_array_sort(ranges, by_start);
    const HipoRange *range = (HipoRange *)ranges->data;
    for (guint i = 0; i < ranges->len;) {
        gsize start = range[i].start;
        gsize end = start;
        for (; i < ranges->len && range[i].start <= end + gap; i++)
            end = MAX(end, (gsize)range[i].start + range[i].length);
        if (!read_bytes(visit, MAX(start, visit->at_hand), end, error))
            return FALSE;
    }
    return TRUE;
}

static Extraction extraction_of(const Visit *visit, const Worker *worker, guint8 *scratch)
{
    return (Extraction){visit->tools->cache,
                        visit->tools->unfiltered,
                        visit->tools->counters,
                        visit->job->file,
                        visit->number,
                        visit->record,
                        worker ? worker->decoder : NULL,
                        scratch,
                        visit->job->file->id};
}

static guint32 rows_in(gpointer record, const HipoSchema *bank)
{
    return hipo_record_rows(record, bank);
}

static gboolean open_record(Visit *visit, Worker *worker, guint8 *memory, GError **error)
{
    File *file = visit->job->file;
    if (!hipo_record_open(visit->record, worker->decoder, memory, error))
        return FALSE;
    visit->facts = (RecordFacts){.banks = file->dictionary->banks,
                                 .events = info_of(visit)->events,
                                 .length = info_of(visit)->length,
                                 .data_length = hipo_record_data_length(visit->record),
                                 .is_split = hipo_record_layout(visit->record) != HIPO_LAYOUT_WHOLE,
                                 .inflations = visit->times_read,
                                 .rows = rows_in,
                                 .record = visit->record};
    Extraction extraction = extraction_of(visit, worker, NULL);
    return extract_counts(&extraction, &visit->facts.was_counted, error);
}

static gboolean select_events(const Visit *visit, Worker *worker, guint8 *scratch, GError **error)
{
    Extraction extraction = extraction_of(visit, worker, scratch);
    for (guint i = 0; i < visit->tasks->len; i++)
        if (!extract_select(&extraction, visit->tasks->pdata[i], error))
            return FALSE;
    return TRUE;
}

/* A plan for each task. */
static GPtrArray *make_plans(const Visit *visit)
{
    GPtrArray *plans = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    Extraction extraction = extraction_of(visit, NULL, NULL);
    for (guint i = 0; i < visit->tasks->len; i++)
        g_ptr_array_add(plans, extract_plan(&extraction, visit->tasks->pdata[i], &visit->facts));
    return plans;
}

/* Answers the tasks, keeps the rest, and then takes the tasks that came meanwhile. */
static gboolean carry_out(Visit *visit, const GPtrArray *plans, Worker *worker, guint8 *scratch,
                          GError **error)
{
    Extraction extraction = extraction_of(visit, worker, scratch);
    for (guint i = 0; i < plans->len; i++) {
        Task *task = visit->tasks->pdata[i];
        if (!task->is_awaited)
            continue;
        Block *block = extract_answer(&extraction, task, plans->pdata[i], error);
        if (!block)
            return FALSE;
        answer(visit, task, block);
    }
    for (guint i = 0; i < plans->len; i++)
        if (!extract_rest(&extraction, visit->tasks->pdata[i], plans->pdata[i], error))
            return FALSE;

    /* A worker does no I/O, so it looks in the memory alone. */
    take_tasks(visit, &(Restorer){.cache = visit->tools->cache});
    return TRUE;
}

static gboolean take_step(WorkFunc work, Step step)
{
    step.visit->job->worker_us += workers_run(step.visit->tools->workers, work, &step);
    return step.ok;
}

static void serve_whole(Worker *worker, gpointer data)
{
    Step *step = data;
    Visit *visit = step->visit;
    const JobTools *tools = visit->tools;
    g_autoptr(Buffer) memory = pool_take(tools->inflated, hipo_record_memory_size(visit->record),
                                         worker, tools->stopping, step->error);
    step->ok = memory && open_record(visit, worker, memory->bytes, step->error);
    if (!step->ok)
        return;
    COUNTERS_ADD(tools->counters, bytes_inflated, visit->facts.data_length);
    while (step->ok && visit->tasks &&
           (step->ok = select_events(visit, worker, NULL, step->error))) {
        g_autoptr(GPtrArray) plans = make_plans(visit);
        step->ok = carry_out(visit, plans, worker, NULL, step->error);
    }
}

static void inflate_streams(Worker *worker, gpointer data)
{
    Step *step = data;
    const JobTools *tools = step->visit->tools;
    g_autoptr(Buffer) scratch =
        pool_take(tools->inflated, step->scratch_size, worker, tools->stopping, step->error);
    step->ok =
        scratch &&
        (step->plans ? carry_out(step->visit, step->plans, worker, scratch->bytes, step->error)
                     : select_events(step->visit, worker, scratch->bytes, step->error));
}

/* A plan depends on the selected events, so the streams that decide those come first. */
static gboolean serve_filters(Visit *visit, GHashTable *fetched, GError **error)
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(HipoRange));
    HipoNeeds needs = {.ranges = ranges};
    gboolean has_filter = FALSE;
    for (guint i = 0; i < visit->tasks->len; i++) {
        Task *task = visit->tasks->pdata[i];
        if (!task->request->filter)
            continue;
        has_filter = TRUE;
        task->events = derive_known_events(visit->tools->cache, task);
        sparse_needs(visit->record, task, &needs);
    }
    drop_fetched(ranges, fetched);
    return !has_filter ||
           (read_ranges(visit, ranges, error) &&
            take_step(inflate_streams, (Step){visit, error, .scratch_size = needs.scratch_size}));
}

static gboolean serve_streams(Visit *visit, GHashTable *fetched, GError **error)
{
    g_autoptr(GPtrArray) plans = make_plans(visit);
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(HipoRange));
    HipoNeeds needs = {.ranges = ranges};
    for (guint i = 0; i < plans->len; i++)
        extract_needs(visit->record, visit->tasks->pdata[i], plans->pdata[i], &needs);
    drop_fetched(ranges, fetched);
    return read_ranges(visit, ranges, error) &&
           take_step(inflate_streams,
                     (Step){visit, error, .plans = plans, .scratch_size = needs.scratch_size});
}

static void open_directory(Worker *worker, gpointer data)
{
    Step *step = data;
    step->ok = open_record(step->visit, worker, step->directory, step->error);
}

static gboolean serve_split(Visit *visit, GError **error)
{
    const JobTools *tools = visit->tools;
    g_autoptr(Buffer) directory = pool_take(
        tools->directories, hipo_record_memory_size(visit->record), NULL, tools->stopping, error);
    gboolean ok =
        directory && take_step(open_directory, (Step){visit, error, .directory = directory->bytes});
    /* Tasks that come meanwhile are mostly for the same streams. */
    g_autoptr(GHashTable) fetched = g_hash_table_new(NULL, NULL);
    while (ok && visit->tasks)
        ok = serve_filters(visit, fetched, error) && serve_streams(visit, fetched, error);
    return ok;
}

static gboolean serve(Visit *visit, GError **error)
{
    File *file = visit->job->file;
    g_autoptr(HipoRecord) record = hipo_record_new(
        visit->bytes, info_of(visit), file->outline->big_endian, file->dictionary->banks, error);
    if (!record)
        return FALSE;
    visit->record = record;
    visit->times_read = file_inflations(file, visit->number);
    file_count_inflation(file, visit->number);
    COUNTERS_ADD(visit->tools->counters, records_read, 1);

    gboolean split = hipo_record_layout(record) != HIPO_LAYOUT_WHOLE;
    gsize head = hipo_record_head_length(record);
    g_atomic_int_set(&file->split, split);
    if (split)
        g_atomic_int_set(&file->head_length, (gint)head);
    return read_up_to(visit, head, error) &&
           (split ? serve_split(visit, error) : take_step(serve_whole, (Step){visit, error}));
}

static gboolean read_run(Visit *run, gsize length, gboolean is_last, GError **error)
{
    Job *job = run->job;
    if (run->in_pieces) {
        /* A little more than the last directory took, which mostly spares a second request. */
        gsize head = g_atomic_int_get(&job->file->head_length);
        return read_up_to(run, MAX(head + head / 16, HIPO_RECORD_PEEK), error);
    }

    guint64 next_position = 0;
    gsize next_length = 0;
    if (job_successor(job, &next_position, &next_length))
        source_advise(job->file->files->source, job->file->path, &job->file->stat, next_position,
                      next_length);
    if (!read_bytes(run, 0, length, error))
        return FALSE;
    run->at_hand = info_of(run)->length;
    if (is_last)
        job_done_reading(job);
    return TRUE;
}

/* These records are neighbours in the file. */
static void serve_run(Visit *run, guint count, gboolean is_last)
{
    const JobTools *tools = run->tools;
    const HipoRecordInfo *last = info_of(&run[count - 1]);
    gsize length = last->position + last->length - info_of(run)->position;
    g_autoptr(GError) failure = NULL;
    g_autoptr(Buffer) input =
        pool_take(tools->inputs, length + HIPO_SLACK, NULL, tools->stopping, &failure);
    if (input) {
        run->bytes = input->bytes;
        read_run(run, length, is_last, &failure);
    }
    if (failure) {
        fail_run(run, count, failure);
        return;
    }

    for (guint i = 1; i < count; i++) {
        run[i].bytes = run->bytes + (info_of(&run[i])->position - info_of(run)->position);
        run[i].at_hand = info_of(&run[i])->length;
    }
    for (guint i = 0; i < count; i++) {
        g_autoptr(GError) error = NULL;
        if (!serve(&run[i], &error))
            fail_run(&run[i], 1, error);
    }
}

void job_run(Job *job, gpointer tools)
{
    g_autofree Visit *visits = g_new(Visit, job->count);
    guint end = 0;
    for (guint i = 0; i < job->count; i++) {
        visits[i] = (Visit){.job = job, .tools = tools, .number = job->first + i};
        begin_visit(&visits[i]);
        if (visits[i].tasks)
            end = i + 1;
    }

    for (guint first = 0, next; first < end; first = next) {
        next = first + 1;
        if (!visits[first].tasks)
            continue;
        visits[first].in_pieces =
            file_request_reads_pieces(((Task *)visits[first].tasks->pdata[0])->request);
        while (!visits[first].in_pieces && next < end && visits[next].tasks)
            next++;
        serve_run(&visits[first], next - first, next == end);
    }
}
