/* A queue for each kind of work, and counts of what runs for each file and folder. */
#include "fs/admission.h"

typedef struct {
    guint threads;
    guint per_folder;
    guint per_file;
    gint64 turn_us; /* a call that takes longer is slow */
} Limits;

static const Limits full_limits[N_WORKS] = {
    [WORK_NAMES] = {16, 12, 3, 250 * G_TIME_SPAN_MILLISECOND},
    [WORK_PASSES] = {12, 12, 8, G_TIME_SPAN_SECOND},
    [WORK_READS] = {12, 12, 8, 250 * G_TIME_SPAN_MILLISECOND},
};

/* The calls of one queue for one file or folder. */
typedef struct Group {
    guint64 key;
    guint calls;
    guint running;
    gint64 moved; /* when the first came, or one last ended */
    gint64 progressed;
} Group;

typedef struct {
    Limits limits;
    GQueue running; /* Ticket, the youngest last */
    GQueue parked;
    GHashTable *files; /* Group */
    GHashTable *folders;
    gint64 progressed;
} Queue;

struct Admission {
    Queue queues[N_WORKS];
};

static Limits scale(Work work, guint all_threads)
{
    const Limits *full = &full_limits[work];
    if (all_threads >= ADMISSION_USUAL_THREADS) {
        guint extra = work == WORK_READS ? all_threads - ADMISSION_USUAL_THREADS : 0;
        return (Limits){full->threads + extra, full->per_folder + extra, full->per_file + extra,
                        full->turn_us};
    }
    guint threads = MAX(full->threads * all_threads / ADMISSION_USUAL_THREADS, 2);
    return (Limits){threads, MAX(full->per_folder * threads / full->threads, 2),
                    MAX(full->per_file * threads / full->threads, 1), full->turn_us};
}

Admission *admission_new(guint threads)
{
    Admission *admission = g_new0(Admission, 1);
    for (Work work = 0; work < N_WORKS; work++)
        admission->queues[work] =
            (Queue){.limits = scale(work, threads),
                    .files = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
                    .folders = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL)};
    return admission;
}

void admission_free(Admission *admission)
{
    for (Work work = 0; work < N_WORKS; work++) {
        g_hash_table_unref(admission->queues[work].files);
        g_hash_table_unref(admission->queues[work].folders);
    }
    g_free(admission);
}

static Group *join(GHashTable *groups, guint64 key, gint64 now)
{
    Group *group = g_hash_table_lookup(groups, &key);
    if (!group) {
        group = g_memdup2(&(Group){.key = key, .moved = now}, sizeof *group);
        g_hash_table_add(groups, group);
    }
    group->calls++;
    return group;
}

static void quit(GHashTable *groups, Group *group, gboolean was_running)
{
    group->running -= was_running;
    if (--group->calls == 0)
        g_hash_table_remove(groups, group);
}

static void add(Queue *queue, Ticket *ticket, gint64 now)
{
    ticket->file_group = join(queue->files, ticket->file, now);
    ticket->folder_group = join(queue->folders, ticket->folder, now);
    ticket->since = now;
    ticket->link = (GList){.data = ticket};
    g_queue_push_tail_link(&queue->parked, &ticket->link);
}

static void take_out(Queue *queue, Ticket *ticket)
{
    g_queue_unlink(ticket->is_running ? &queue->running : &queue->parked, &ticket->link);
    quit(queue->files, ticket->file_group, ticket->is_running);
    quit(queue->folders, ticket->folder_group, ticket->is_running);
    ticket->is_running = FALSE;
}

static gboolean will_be_slow(const Queue *queue, const Ticket *ticket, gint64 now)
{
    return ticket->served > 0 || now - ticket->file_group->moved > queue->limits.turn_us;
}

/* Slow calls get three quarters of the threads. */
static gboolean takes_slow_calls(const Queue *queue, gint64 now)
{
    guint slow = 0;
    for (const GList *link = queue->running.head; link; link = link->next) {
        const Ticket *ticket = link->data;
        slow += ticket->is_slow || now - ticket->since > queue->limits.turn_us;
    }
    return slow < queue->limits.threads - queue->limits.threads / 4;
}

/* The first that may start, of the parked calls from link on. */
static Ticket *first_to_start(const Queue *queue, const GList *link, gint64 now)
{
    if (!link || queue->running.length >= queue->limits.threads)
        return NULL;
    for (gboolean takes_slow = takes_slow_calls(queue, now); link; link = link->next) {
        Ticket *ticket = link->data;
        if (ticket->file_group->running < queue->limits.per_file &&
            ticket->folder_group->running < queue->limits.per_folder &&
            (takes_slow || !will_be_slow(queue, ticket, now)))
            return ticket;
    }
    return NULL;
}

void admission_start(Admission *admission, Ticket *ticket, gint64 now)
{
    Queue *queue = &admission->queues[ticket->work];
    g_queue_unlink(&queue->parked, &ticket->link);
    g_queue_push_tail_link(&queue->running, &ticket->link);
    ticket->progressed = admission_last_progress(admission, ticket);
    ticket->is_running = TRUE;
    ticket->is_slow = will_be_slow(queue, ticket, now);
    ticket->since = now;
    ticket->file_group->running++;
    ticket->folder_group->running++;
}

gboolean admission_enter(Admission *admission, Ticket *ticket, gint64 now)
{
    Queue *queue = &admission->queues[ticket->work];
    ticket->progressed = now;
    add(queue, ticket, now);
    if (first_to_start(queue, &ticket->link, now))
        admission_start(admission, ticket, now);
    return ticket->is_running;
}

void admission_leave(Admission *admission, Ticket *ticket, gint64 now)
{
    if (ticket->is_running && !ticket->must_yield)
        ticket->file_group->moved = now;
    take_out(&admission->queues[ticket->work], ticket);
}

void admission_park(Admission *admission, Ticket *ticket, gint64 now)
{
    take_out(&admission->queues[ticket->work], ticket);
    ticket->must_yield = FALSE;
    if (ticket->work == WORK_NAMES)
        ticket->work = WORK_PASSES;
    add(&admission->queues[ticket->work], ticket, now);
}

Ticket *admission_peek(Admission *admission, gint64 now)
{
    Ticket *ticket = NULL;
    for (Queue *queue = admission->queues; !ticket && queue < admission->queues + N_WORKS; queue++)
        ticket = first_to_start(queue, queue->parked.head, now);
    return ticket;
}

/* The parked call of this file, or else of a file without a thread, that has had the least time.
 * Of equals it is the newest, since those who have waited with a crowd may wait for the same. */
static Ticket *neediest(const Queue *queue, const Group *file)
{
    Ticket *found = NULL;
    for (const GList *link = queue->parked.head; link; link = link->next) {
        Ticket *ticket = link->data;
        if ((file ? ticket->file_group == file : ticket->file_group->running == 0) &&
            (!found || ticket->served < found->served ||
             (ticket->served == found->served && ticket->since >= found->since)))
            found = ticket;
    }
    return found;
}

static gboolean is_in_the_way(const Queue *queue, const Ticket *running, const Ticket *parked)
{
    if (parked->file_group->running > 0)
        return running->file_group == parked->file_group;
    return parked->folder_group->running < queue->limits.per_folder ||
           running->folder_group == parked->folder_group;
}

/* It passes over a call that was told to yield a turn ago, since that one hangs in the source. */
static Ticket *make_way(Queue *queue, Ticket *parked, gint64 now)
{
    for (GList *link = parked ? queue->running.tail : NULL; link; link = link->prev) {
        Ticket *ticket = link->data;
        gint64 overdue = now - ticket->since - queue->limits.turn_us;
        if (!is_in_the_way(queue, ticket, parked) || (ticket->must_yield && overdue > 0))
            continue;
        if (overdue <= 2 * parked->served)
            return NULL;
        ticket->must_yield = TRUE;
        ticket->served += now - ticket->since;
        ticket->since = now;
        g_queue_unlink(&queue->parked, &parked->link);
        g_queue_push_head_link(&queue->parked, &parked->link);
        return ticket;
    }
    return NULL;
}

Ticket *admission_choose_to_yield(Admission *admission, gint64 now)
{
    Ticket *ticket = NULL;
    for (Queue *queue = admission->queues; !ticket && queue < admission->queues + N_WORKS;
         queue++) {
        ticket = make_way(queue, neediest(queue, NULL), now);
        for (const GList *link = queue->running.head; link && !ticket; link = link->next) {
            const Group *file = ((const Ticket *)link->data)->file_group;
            if (file->calls > file->running)
                ticket = make_way(queue, neediest(queue, file), now);
        }
    }
    return ticket;
}

void admission_note_progress(Admission *admission, Ticket *ticket, gint64 now)
{
    ticket->progressed = now;
    ticket->file_group->progressed = now;
    admission->queues[ticket->work].progressed = now;
}

gint64 admission_last_progress(const Admission *admission, const Ticket *ticket)
{
    if (ticket->is_running)
        return ticket->progressed;
    return MAX(ticket->progressed, ticket->file_group->running > 0
                                       ? ticket->file_group->progressed
                                       : admission->queues[ticket->work].progressed);
}
