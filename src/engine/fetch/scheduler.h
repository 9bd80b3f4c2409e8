/* The scheduler: who needs what from which record, and which records are read next.
 *
 * A job is one read of contiguous records, and has one thread from that read to the last column.
 * While a record belongs to a job, each task for it joins that job. Jobs that someone waits for
 * start before readahead. As many run at once as keep the workers busy: one for each worker on
 * cached files, and up to io_depth= more as reads get slower. */
#pragma once

#include "engine/fetch/request.h"
#include "engine/memory/pool.h"

typedef struct Scheduler Scheduler;

/* One request at one record. */
typedef struct {
    FileRequest *request;
    Slice slice;
    gboolean is_awaited;   /* someone waited for it when it was made */
    BankPart part;         /* then: for which part, in the file's terms */
    struct Waiter *waiter; /* the scheduler's */

    /* The job's, under a filter and once the record is open. They are freed with the task. */
    GArray *events;    /* an event list */
    GPtrArray *tested; /* a plan for the conditions' columns, of all events; or NULL */
} Task;

typedef struct Job {
    Scheduler *scheduler;
    File *file;
    guint32 first; /* record */
    guint32 count;
    double worker_us; /* the CPU time that other threads have spent on it */

    /* The scheduler's, guarded by its lock. */
    GList link;
    GQueue *queue;
    GQueue *tasks; /* for each record */
    struct Assignment *assignments;
    gsize input_bytes;
    gint64 started;
    gboolean reading;
} Job;

typedef struct {
    guint threads;
    guint io_depth;
    guint most_threads; /* it adds threads up to this many, while reads hang */
    Pool *inputs;
    Cache *cache;
    Cancel *stopping;
    const gint *latency_us; /* atomic */

    /* Takes the tasks of each record until there are none, and answers those that are awaited. */
    void (*run)(Job *job, gpointer data);
    gpointer data;
} SchedulerSetup;

/* Fails if it cannot get threads + io_depth threads. */
Scheduler *scheduler_new(const SchedulerSetup *setup, GError **error);

/* Once stopping is raised: waits for running jobs. FALSE if the deadline came first. */
gboolean scheduler_drain(Scheduler *scheduler, gint64 deadline);
void scheduler_free(Scheduler *scheduler);

/* How many jobs may run at once just now, and at most. */
guint scheduler_depth(Scheduler *scheduler);
guint scheduler_most_depth(const Scheduler *scheduler);

/* How many are queued or running. */
guint scheduler_jobs(Scheduler *scheduler);

/* The most bytes of records that one job should have. */
gsize scheduler_job_limit(const Scheduler *scheduler);

/* Reads ahead these slices, which are of consecutive records. Returns whether it made a job. */
gboolean scheduler_submit(Scheduler *scheduler, FileRequest *request, const Slice *slices,
                          guint count);

/* Waits for the block that has this part, and returns it pinned. A read that has failed since the
 * caller began to need it, at that monotonic time, is not made again. */
Block *scheduler_await(Scheduler *scheduler, FileRequest *request, const Slice *slice,
                       BankPart part, gint64 since, Cancel *cancel, GError **error);

/* Drops the readahead of this owner's requests that has not started yet. */
void scheduler_abandon(Scheduler *scheduler, gconstpointer owner);

/* The rest is for the thread that runs a job. */

/* The tasks for a record that have come since the last call; the array frees them. NULL means that
 * there were none, and that the record has left the job. */
GPtrArray *job_take_tasks(Job *job, guint32 record);

/* Answers whoever still waits for the task, with a block that stays the caller's, or an error. */
void job_answer(Job *job, Task *task, Block *block, const GError *error);

/* The job will not read again, so another may. */
void job_done_reading(Job *job);

/* The range of the job that is likely to start next in this file. */
gboolean job_successor(Job *job, guint64 *position, gsize *length);
