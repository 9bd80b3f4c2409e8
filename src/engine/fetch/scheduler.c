/* Queues of jobs, and the rules by which one may start. */
#include "engine/fetch/scheduler.h"

#include <pthread.h>

#include "base/threads.h"
#include "engine/core/error.h"
#include "engine/core/workers.h"

/* A job that has run for this long no longer holds back those of other files, so that a source
 * that hangs stalls only its own readers. */
#define DEMAND_PATIENCE_US (250 * G_TIME_SPAN_MILLISECOND)
#define AHEAD_PATIENCE_US (5 * G_TIME_SPAN_SECOND)

#define ENOUGH_FOR_OTHER_FILES ((gsize)128 << 20)

#define TYPICAL_JOB_US 4000.0
#define DEPTH_HEADROOM 1.5

typedef struct Waiter {
    GCond answered;
    gboolean done;
    Block *block;
    GError *error;
} Waiter;

/* A record that belongs to a job. */
typedef struct Assignment {
    const File *file;
    guint32 record;
    Job *job; /* NULL once the record has left it */
} Assignment;

/* The running jobs of one file. */
typedef struct {
    guint running;
    guint reading;
    gsize input_bytes;
} FileLoad;

struct Scheduler {
    SchedulerSetup setup;
    GThreadPool *threads;

    GMutex lock; /* guards the rest, all waiters, and the scheduler's fields of jobs and tasks */
    GCond finished;
    GHashTable *assignments;
    GHashTable *loads; /* File -> FileLoad */
    guint n_threads;
    GQueue demanded;
    GQueue ahead;
    GQueue running;
    gsize input_bytes;
    double work_us; /* a moving average of a job's CPU time */
};

static guint assignment_hash(gconstpointer pointer)
{
    const Assignment *assignment = pointer;
    return g_direct_hash(assignment->file) + assignment->record * 0x9e3779b1U;
}

static gboolean assignment_equal(gconstpointer a, gconstpointer b)
{
    const Assignment *left = a;
    const Assignment *right = b;
    return left->file == right->file && left->record == right->record;
}

static Job *job_of(Scheduler *scheduler, const File *file, guint32 record)
{
    const Assignment *assignment =
        g_hash_table_lookup(scheduler->assignments, &(Assignment){.file = file, .record = record});
    return assignment ? assignment->job : NULL;
}

static void move_job(Job *job, GQueue *queue)
{
    if (job->queue)
        g_queue_unlink(job->queue, &job->link);
    job->queue = queue;
    if (queue)
        g_queue_push_tail_link(queue, &job->link);
}

static gsize span_length(const Job *job)
{
    const HipoRecordInfo *last = file_record(job->file, job->first + job->count - 1);
    return last->position + last->length - file_record(job->file, job->first)->position;
}

static Job *add_job(Scheduler *scheduler, File *file, guint32 first, guint32 count)
{
    Job *job = g_new(Job, 1);
    *job = (Job){.scheduler = scheduler,
                 .file = file_ref(file),
                 .first = first,
                 .count = count,
                 .link.data = job,
                 .tasks = g_new0(GQueue, count),
                 .assignments = g_new(Assignment, count)};
    job->input_bytes = pool_round(scheduler->setup.inputs, span_length(job) + HIPO_SLACK);
    for (guint32 i = 0; i < count; i++) {
        job->assignments[i] = (Assignment){.file = file, .record = first + i, .job = job};
        g_hash_table_add(scheduler->assignments, &job->assignments[i]);
    }
    move_job(job, &scheduler->ahead);
    return job;
}

static void end_assignment(Scheduler *scheduler, Assignment *assignment)
{
    if (assignment->job)
        g_hash_table_remove(scheduler->assignments, assignment);
    assignment->job = NULL;
}

static void free_task(gpointer pointer)
{
    Task *task = pointer;
    g_clear_pointer(&task->events, g_array_unref);
    g_clear_pointer(&task->tested, g_ptr_array_unref);
    file_request_unref(task->request);
    g_free(task);
}

/* None of its tasks may have a waiter. */
static void remove_job(Job *job)
{
    for (guint32 i = 0; i < job->count; i++) {
        end_assignment(job->scheduler, &job->assignments[i]);
        g_queue_clear_full(&job->tasks[i], free_task);
    }
    move_job(job, NULL);
    file_unref(job->file);
    g_free(job->assignments);
    g_free(job->tasks);
    g_free(job);
}

static Task *add_task(Job *job, Task model)
{
    Task *task = g_memdup2(&model, sizeof model);
    file_request_ref(task->request);
    g_queue_push_tail(&job->tasks[task->slice.record - job->first], task);
    return task;
}

static guint depth(const Scheduler *scheduler)
{
    const SchedulerSetup *setup = &scheduler->setup;
    double asleep =
        DEPTH_HEADROOM * setup->threads * g_atomic_int_get(setup->latency_us) / scheduler->work_us;
    return setup->threads + (guint)MIN(asleep + 0.5, setup->io_depth);
}

static FileLoad load_of(const Scheduler *scheduler, const File *file)
{
    const FileLoad *load = g_hash_table_lookup(scheduler->loads, file);
    return load ? *load : (FileLoad){0};
}

/* Counts a job that starts, or with -1 one that ends. */
static void add_load(const Job *job, int sign)
{
    Scheduler *scheduler = job->scheduler;
    FileLoad load = load_of(scheduler, job->file);
    load.running += sign;
    load.reading += sign * job->reading;
    load.input_bytes += sign * (gssize)job->input_bytes;
    scheduler->input_bytes += sign * (gssize)job->input_bytes;
    if (load.running > 0)
        g_hash_table_insert(scheduler->loads, job->file, g_memdup2(&load, sizeof load));
    else
        g_hash_table_remove(scheduler->loads, job->file);
}

/* Only reads that hang can take all threads. Then it tries for one more. */
static gboolean has_free_thread(Scheduler *scheduler)
{
    if (scheduler->running.length == scheduler->n_threads &&
        scheduler->n_threads < scheduler->setup.most_threads && threads_add(scheduler->threads))
        scheduler->n_threads++;
    return scheduler->running.length < scheduler->n_threads;
}

static gboolean has_free_slot(const Scheduler *scheduler, gint64 patience)
{
    gint64 cutoff = g_get_monotonic_time() - patience;
    guint running = 0;
    guint reading = 0;
    for (GList *link = scheduler->running.head; link; link = link->next) {
        const Job *job = link->data;
        if (job->reading && job->started < cutoff)
            continue;
        running++;
        reading += job->reading;
    }
    return running < depth(scheduler) && reading < scheduler->setup.io_depth;
}

/* Beyond its first job, a file leaves as much memory for other files as it takes, or enough. */
static gboolean may_start(const Scheduler *scheduler, const Job *job)
{
    FileLoad load = load_of(scheduler, job->file);
    if (load.running >= depth(scheduler) || load.reading >= scheduler->setup.io_depth)
        return FALSE;
    const Pool *inputs = scheduler->setup.inputs;
    return scheduler->input_bytes + job->input_bytes +
               MIN(load.input_bytes, ENOUGH_FOR_OTHER_FILES) <=
           (load.running > 0 ? pool_room(inputs) : pool_limit(inputs));
}

static Job *start_from(Scheduler *scheduler, GQueue *queue, gint64 patience)
{
    if (queue->length == 0 || !has_free_slot(scheduler, patience) || !has_free_thread(scheduler))
        return NULL;
    for (GList *link = queue->head; link; link = link->next) {
        Job *job = link->data;
        if (!may_start(scheduler, job))
            continue;
        move_job(job, &scheduler->running);
        job->started = g_get_monotonic_time();
        job->reading = TRUE;
        add_load(job, 1);
        return job;
    }
    return NULL;
}

/* Readahead must not take the memory that the longest waiting demand is short of. */
static gboolean demand_lacks_memory(const Scheduler *scheduler)
{
    const Job *job = scheduler->demanded.head ? scheduler->demanded.head->data : NULL;
    return job && load_of(scheduler, job->file).running == 0 && !may_start(scheduler, job);
}

static Job *start_next(Scheduler *scheduler)
{
    if (cancel_is_requested(scheduler->setup.stopping))
        return NULL;
    Job *job = start_from(scheduler, &scheduler->demanded, DEMAND_PATIENCE_US);
    if (job || demand_lacks_memory(scheduler))
        return job;
    return start_from(scheduler, &scheduler->ahead, AHEAD_PATIENCE_US);
}

static void dispatch(Scheduler *scheduler)
{
    for (Job *job; (job = start_next(scheduler));)
        g_thread_pool_push(scheduler->threads, job, NULL);
}

/* Returns the next job for this thread, which spares a handover. */
static Job *finish(Job *job, double work_us)
{
    Scheduler *scheduler = job->scheduler;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    add_load(job, -1);
    remove_job(job);
    scheduler->work_us += (MAX(work_us, 1) - scheduler->work_us) / 8;
    g_cond_broadcast(&scheduler->finished);

    Job *next = start_next(scheduler);
    dispatch(scheduler);
    return next;
}

static void run_jobs(gpointer first, gpointer data)
{
    /* The lock orders this thread after the one that made the job. */
    scheduler_depth(data);
    pthread_setname_np(pthread_self(), "worker");
    for (Job *job = first; job;) {
        double start = thread_cpu_us();
        job->scheduler->setup.run(job, job->scheduler->setup.data);
        job = finish(job, thread_cpu_us() - start + job->worker_us);
    }
}

Scheduler *scheduler_new(const SchedulerSetup *setup, GError **error)
{
    Scheduler *scheduler = g_new(Scheduler, 1);
    *scheduler = (Scheduler){
        .setup = *setup, .n_threads = setup->threads + setup->io_depth, .work_us = TYPICAL_JOB_US};
    scheduler->threads = threads_start(scheduler->n_threads, run_jobs, scheduler, error);
    if (!scheduler->threads) {
        g_free(scheduler);
        return NULL;
    }
    g_mutex_init(&scheduler->lock);
    g_cond_init(&scheduler->finished);
    scheduler->assignments = g_hash_table_new(assignment_hash, assignment_equal);
    scheduler->loads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return scheduler;
}

gboolean scheduler_drain(Scheduler *scheduler, gint64 deadline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    while (scheduler->running.length > 0)
        if (!g_cond_wait_until(&scheduler->finished, &scheduler->lock, deadline))
            return FALSE;
    return TRUE;
}

void scheduler_free(Scheduler *scheduler)
{
    threads_finish(scheduler->threads);
    for (Job *job; (job = g_queue_peek_head(&scheduler->demanded));)
        remove_job(job);
    for (Job *job; (job = g_queue_peek_head(&scheduler->ahead));)
        remove_job(job);
    g_hash_table_unref(scheduler->assignments);
    g_hash_table_unref(scheduler->loads);
    g_cond_clear(&scheduler->finished);
    g_mutex_clear(&scheduler->lock);
    g_free(scheduler);
}

guint scheduler_depth(Scheduler *scheduler)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    return depth(scheduler);
}

guint scheduler_most_depth(const Scheduler *scheduler)
{
    return scheduler->setup.threads + scheduler->setup.io_depth;
}

guint scheduler_jobs(Scheduler *scheduler)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    return scheduler->demanded.length + scheduler->ahead.length + scheduler->running.length;
}

/* A read that hangs keeps its buffer, and must leave space for those of other files. */
gsize scheduler_job_limit(const Scheduler *scheduler)
{
    return pool_half(scheduler->setup.inputs) - HIPO_SLACK;
}

gboolean scheduler_submit(Scheduler *scheduler, FileRequest *request, const Slice *slices,
                          guint count)
{
    gboolean made = FALSE;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    for (guint i = 0; i < count; i++) {
        Job *job = job_of(scheduler, request->file, slices[i].record);
        if (!job) {
            guint end = i + 1;
            while (end < count && !job_of(scheduler, request->file, slices[end].record))
                end++;
            job = add_job(scheduler, request->file, slices[i].record, end - i);
            made = TRUE;
        }
        add_task(job, (Task){request, slices[i]});
    }
    dispatch(scheduler);
    return made;
}

Block *scheduler_await(Scheduler *scheduler, FileRequest *request, const Slice *slice,
                       BankPart part, gint64 since, Cancel *cancel, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    Job *job = job_of(scheduler, request->file, slice->record);
    if (!job && !file_check_reads(request->file, slice->record, since, error))
        return NULL;
    if (!job)
        job = add_job(scheduler, request->file, slice->record, 1);
    if (job->queue == &scheduler->ahead)
        move_job(job, &scheduler->demanded);

    Waiter waiter = {0};
    g_cond_init(&waiter.answered);
    Task *task = add_task(job, (Task){request, *slice, TRUE, part, &waiter});
    while (!waiter.done && check_not_cancelled(cancel, scheduler->setup.stopping, error)) {
        dispatch(scheduler);
        g_cond_wait_until(&waiter.answered, &scheduler->lock,
                          g_get_monotonic_time() + CANCEL_POLL_US);
    }
    g_cond_clear(&waiter.answered);
    if (!waiter.done)
        task->waiter = NULL;
    if (waiter.error)
        g_propagate_error(error, waiter.error);
    if (waiter.done)
        cancel_note_progress(cancel);
    return waiter.block;
}

/* Returns whether anything is still needed from the job. */
static gboolean drop_tasks(Job *job, gconstpointer owner)
{
    gboolean needed = FALSE;
    for (guint32 i = 0; i < job->count; i++) {
        for (GList *link = job->tasks[i].head, *next; link; link = next) {
            next = link->next;
            Task *task = link->data;
            if (task->request->owner != owner || task->waiter) {
                needed = TRUE;
                continue;
            }
            g_queue_delete_link(&job->tasks[i], link);
            free_task(task);
        }
    }
    return needed;
}

static void abandon_in(GQueue *queue, gconstpointer owner)
{
    for (GList *link = queue->head, *next; link; link = next) {
        next = link->next;
        if (!drop_tasks(link->data, owner))
            remove_job(link->data);
    }
}

void scheduler_abandon(Scheduler *scheduler, gconstpointer owner)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    abandon_in(&scheduler->demanded, owner);
    abandon_in(&scheduler->ahead, owner);
}

GPtrArray *job_take_tasks(Job *job, guint32 record)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->scheduler->lock);
    GQueue *waiting = &job->tasks[record - job->first];
    if (waiting->length == 0) {
        end_assignment(job->scheduler, &job->assignments[record - job->first]);
        return NULL;
    }
    GPtrArray *tasks = g_ptr_array_new_full(waiting->length, free_task);
    for (Task *task; (task = g_queue_pop_head(waiting));)
        g_ptr_array_add(tasks, task);
    return tasks;
}

void job_answer(Job *job, Task *task, Block *block, const GError *error)
{
    Scheduler *scheduler = job->scheduler;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&scheduler->lock);
    Waiter *waiter = g_steal_pointer(&task->waiter);
    if (!waiter)
        return;
    if (error) {
        waiter->error = g_error_copy(error);
    } else {
        cache_pin(scheduler->setup.cache, block);
        waiter->block = block;
    }
    waiter->done = TRUE;
    g_cond_signal(&waiter->answered);
}

void job_done_reading(Job *job)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->scheduler->lock);
    add_load(job, -1);
    job->reading = FALSE;
    add_load(job, 1);
    dispatch(job->scheduler);
}

gboolean job_successor(Job *job, guint64 *position, gsize *length)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->scheduler->lock);
    const Job *next = g_queue_peek_head(&job->scheduler->ahead);
    if (!next || next->file != job->file)
        return FALSE;
    *position = file_record(next->file, next->first)->position;
    *length = span_length(next);
    return TRUE;
}
