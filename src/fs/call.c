/* Running and parking calls, and their watchdog.
 *
 * The kernel's interrupts alone do not do: they come for harmless signals too, only once for each
 * request, and not at all for a read that fills the page cache. So the watchdog looks at the
 * pending signals of callers that have waited for a while. */
#include "fs/call.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "fs/signals.h"

#define PATIENCE_US (150 * G_TIME_SPAN_MILLISECOND)
#define LOOKUP_PATIENCE_US (500 * G_TIME_SPAN_MILLISECOND)

/* Where the signal cannot be seen it may be harmless, so the call gets most of a second. */
#define BLIND_PATIENCE_US (700 * G_TIME_SPAN_MILLISECOND)

/* A call that has got nothing from the source for this long is taken to hang. */
#define HUNG_US (5 * G_TIME_SPAN_SECOND)

/* Callers in a crowd are looked at less often, since each look costs a read in /proc. */
#define CROWD 100
#define CROWD_INTERVAL_US (500 * G_TIME_SPAN_MILLISECOND)

/* A thread that stays silent for this long is no longer taken to be in a retry. */
#define RETRY_SILENCE_US (10 * G_TIME_SPAN_SECOND)

#define USUAL_GROUPS 32

struct Calls {
    Tree *tree;
    gboolean shared;
    uid_t owner;
    int parked_fd;

    GMutex lock; /* guards the rest, and the private fields of each call */
    Admission *admission;
    GQueue waiting;       /* the calls that are watched, the oldest first */
    GHashTable *retrying; /* for each thread in a retry: when it was last answered */
    gboolean stopped;
};

Calls *calls_new(Tree *tree, gboolean shared, guint threads)
{
    Calls *calls = g_new(Calls, 1);
    *calls = (Calls){.tree = tree,
                     .shared = shared,
                     .owner = getuid(),
                     .parked_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                     .admission = admission_new(threads),
                     .retrying = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    g_mutex_init(&calls->lock);
    return calls;
}

void calls_free(Calls *calls)
{
    g_hash_table_unref(calls->retrying);
    admission_free(calls->admission);
    close(calls->parked_fd);
    g_mutex_clear(&calls->lock);
    g_free(calls);
}

int calls_parked_fd(const Calls *calls)
{
    return calls->parked_fd;
}

gpointer call_new(Calls *calls, const CallType *type, fuse_req_t request, Node *node)
{
    const struct fuse_ctx *context = fuse_req_ctx(request);
    Call *call = g_malloc0(type->size);
    *call = (Call){
        .tree = calls->tree,
        .node = node,
        .caller = {.user = {.uid = context->uid, .gid = context->gid}, .cancel = &call->cancel},
        .type = type,
        .calls = calls,
        .thread = context->pid,
        .request = request};
    call->caller.is_guest = calls->shared && context->uid != 0 && context->uid != calls->owner;

    /* Threads of another PID namespace all have the number 0, so any lookup may be a retry. */
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&calls->lock);
    call->is_retry = g_hash_table_remove(calls->retrying, GINT_TO_POINTER(call->thread)) ||
                     (call->thread == 0 && type->stand_in);
    return call;
}

static void call_free(gpointer data)
{
    Call *call = data;
    if (call->type->clear)
        call->type->clear(call);
    node_release(call->node);
    g_free((gpointer)call->caller.user.groups);
    g_free(call);
}

static void learn_groups(Call *call)
{
    SourceUser *user = &call->caller.user;
    gid_t *groups = g_new(gid_t, USUAL_GROUPS);
    int count = fuse_req_getgroups(call->request, USUAL_GROUPS, groups);
    if (count > USUAL_GROUPS) {
        groups = g_renew(gid_t, groups, count);
        count = fuse_req_getgroups(call->request, count, groups) == count ? count : -1;
    }
    user->groups = groups;
    user->n_groups = MAX(count, -1);
}

/* With the lock. Returns the request, for the one who answers it, or NULL if it has been. Only a
 * lookup leaves the retry going, even if it fails: a failed revalidation leads to a fresh lookup.
 */
static fuse_req_t take_request(Call *call, int code, gint64 now)
{
    Calls *calls = call->calls;
    if (g_steal_pointer(&call->link.data))
        g_queue_unlink(&calls->waiting, &call->link);
    if (call->request && (code == ESTALE || (call->is_retry && call->type->stand_in)))
        g_hash_table_insert(calls->retrying, GINT_TO_POINTER(call->thread),
                            g_memdup2(&now, sizeof now));
    return g_steal_pointer(&call->request);
}

static void fail(Call *call, fuse_req_t request, int code)
{
    if (call->type->note_failure)
        call->type->note_failure(call, code);
    fuse_reply_err(request, code);
}

static gboolean park_if_it_has_yielded(Call *call)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&call->calls->lock);
    if (!call->ticket.must_yield || !call->request)
        return FALSE;
    g_atomic_int_set(&call->cancel.requested, FALSE);
    admission_park(call->calls->admission, &call->ticket, g_get_monotonic_time());
    return TRUE;
}

/* Whether the errno value tells the caller's program of a failure that is not reported yet. The
 * kernel takes the first ESTALE for itself, and looks the name up again. */
static gboolean is_news(const Call *call, int code)
{
    return !call->type->is_question && !node_finding(call->node).failure &&
           (code != ESTALE || call->is_read || call->is_retry);
}

/* Returns FALSE if the call has been parked, and is no longer this thread's. */
static gboolean work_and_answer(Call *call)
{
    g_autoptr(GError) error = NULL;
    gboolean done = call->type->work(call, &error);
    if (!done && park_if_it_has_yielded(call))
        return FALSE;
    int code = done ? 0 : tree_errno(error);

    g_mutex_lock(&call->calls->lock);
    fuse_req_t request = take_request(call, code, g_get_monotonic_time());
    g_mutex_unlock(&call->calls->lock);
    if (!done)
        tree_report(call->tree, &call->caller, &call->node->path, error,
                    request && is_news(call, code));
    if (request && done)
        call->type->reply(call, request);
    else if (request)
        fail(call, request, code);
    return TRUE;
}

/* With the lock. Leaves any further call that may run to another thread. */
static Call *start_parked(Calls *calls, gint64 now)
{
    Ticket *ticket = admission_peek(calls->admission, now);
    if (!ticket)
        return NULL;
    admission_start(calls->admission, ticket, now);
    if (admission_peek(calls->admission, now))
        eventfd_write(calls->parked_fd, 1);
    return ticket->data;
}

/* Goes on with the parked calls that may run in its stead. */
static void run_admitted(Calls *calls, Call *call)
{
    while (call) {
        Call *ended = work_and_answer(call) ? call : NULL;
        g_mutex_lock(&calls->lock);
        gint64 now = g_get_monotonic_time();
        if (ended && !cancel_is_requested(&ended->cancel))
            admission_note_progress(calls->admission, &ended->ticket, now);
        if (ended)
            admission_leave(calls->admission, &ended->ticket, now);
        call = start_parked(calls, now);
        g_mutex_unlock(&calls->lock);
        g_clear_pointer(&ended, call_free);
    }
}

void calls_run_parked(Calls *calls)
{
    g_mutex_lock(&calls->lock);
    Call *call = start_parked(calls, g_get_monotonic_time());
    g_mutex_unlock(&calls->lock);
    run_admitted(calls, call);
}

void call_run(Call *call)
{
    work_and_answer(call);
    call_free(call);
}

void call_submit(Call *call, Work work, const char *name)
{
    Calls *calls = call->calls;
    call->is_read = work == WORK_READS;
    if (call->caller.is_guest && !call->is_read)
        learn_groups(call);
    call->ticket = (Ticket){.work = work, .data = call};
    node_locate(call->node, name, &call->ticket.file, &call->ticket.folder);

    g_mutex_lock(&calls->lock);
    if (calls->stopped) {
        g_mutex_unlock(&calls->lock);
        fail(call, call->request, EIO);
        call_free(call);
        return;
    }
    call->came = g_get_monotonic_time();
    call->link.data = call;
    g_queue_push_tail_link(&calls->waiting, &call->link);
    gboolean runs = admission_enter(calls->admission, &call->ticket, call->came);
    g_mutex_unlock(&calls->lock);
    run_admitted(calls, runs ? call : NULL);
}

/* With the lock. A parked call that needs no answer is added to those to free without it. */
static fuse_req_t take_over(Call *call, GPtrArray *dropped, gint64 now)
{
    if (!call->ticket.is_running) {
        admission_leave(call->calls->admission, &call->ticket, now);
        g_ptr_array_add(dropped, call);
    }
    return take_request(call, 0, now);
}

void calls_stop(Calls *calls)
{
    g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func(call_free);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&calls->lock);
    calls->stopped = TRUE;
    for (Call *call; (call = g_queue_peek_head(&calls->waiting));) {
        cancel_request(&call->cancel);
        fail(call, take_over(call, dropped, 0), EIO);
    }
}

static gboolean needs_a_look(const Call *call, gint64 now)
{
    gint64 interval = call->calls->waiting.length > CROWD ? CROWD_INTERVAL_US : 0;
    return now - call->came > PATIENCE_US && now - call->examined >= interval &&
           (call->is_read || fuse_req_interrupted(call->request));
}

/* The threads that need a look, each mapped to its CallerState. /proc is read without the lock. */
static GHashTable *examine(Calls *calls, gint64 now)
{
    GHashTable *states = g_hash_table_new(NULL, NULL);
    g_mutex_lock(&calls->lock);
    for (GList *link = calls->waiting.head; link; link = link->next) {
        Call *call = link->data;
        if (!needs_a_look(call, now))
            continue;
        call->examined = now;
        g_hash_table_insert(states, GINT_TO_POINTER(call->thread), NULL);
    }
    g_mutex_unlock(&calls->lock);

    GHashTableIter threads;
    g_hash_table_iter_init(&threads, states);
    for (gpointer thread; g_hash_table_iter_next(&threads, &thread, NULL);)
        g_hash_table_iter_replace(&threads, GINT_TO_POINTER(caller_state(GPOINTER_TO_INT(thread))));
    return states;
}

/* A caller that lives on must not lose a read: a mapping would get SIGBUS, and fread() stop short.
 * Other calls can be made again, so Ctrl-C ends those at once. */
static gboolean is_given_up(const Call *call, CallerState state, gint64 now)
{
    gboolean hangs = now - admission_last_progress(call->calls->admission, &call->ticket) > HUNG_US;
    switch (state) {
    case CALLER_WAITING:
        return FALSE;
    case CALLER_ASKED:
        return hangs;
    case CALLER_INTERRUPTED:
        return hangs || !call->is_read;
    case CALLER_UNKNOWN:
        return fuse_req_interrupted(call->request) &&
               (call->is_read ? hangs : now - call->came > BLIND_PATIENCE_US);
    default:
        return TRUE;
    }
}

/* The work of a lookup that has got a stand-in goes on, since its result will soon be asked for. */
static void watch_call(Call *call, CallerState state, GPtrArray *dropped, gint64 now)
{
    gint steps = g_atomic_int_get(&call->cancel.steps);
    if (steps != call->steps)
        admission_note_progress(call->calls->admission, &call->ticket, now);
    call->steps = steps;

    if (is_given_up(call, state, now)) {
        cancel_request(&call->cancel);
        fuse_req_t request = take_over(call, dropped, now);
        if (state == CALLER_GONE || state == CALLER_DYING)
            fuse_reply_err(request, EINTR);
        else
            fail(call, request, EINTR);
    } else if (call->type->stand_in && !call->is_retry && now - call->came > LOOKUP_PATIENCE_US) {
        call->type->stand_in(call, take_over(call, dropped, now));
    }
}

static gboolean is_silent(G_GNUC_UNUSED gpointer thread, gpointer answered, gpointer now)
{
    return *(gint64 *)now - *(gint64 *)answered > RETRY_SILENCE_US;
}

void calls_watch(Calls *calls)
{
    gint64 now = g_get_monotonic_time();
    g_autoptr(GHashTable) states = examine(calls, now);
    g_autoptr(GPtrArray) dropped = g_ptr_array_new_with_free_func(call_free);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&calls->lock);
    for (GList *link = calls->waiting.head, *next; link; link = next) {
        next = link->next;
        Call *call = link->data;
        gpointer state = g_hash_table_lookup(states, GINT_TO_POINTER(call->thread));
        watch_call(call, now - call->came > PATIENCE_US ? GPOINTER_TO_INT(state) : CALLER_WAITING,
                   dropped, now);
    }
    g_hash_table_foreach_remove(calls->retrying, is_silent, &now);

    if (admission_peek(calls->admission, now)) {
        eventfd_write(calls->parked_fd, 1);
        return;
    }
    for (Ticket *ticket; (ticket = admission_choose_to_yield(calls->admission, now));)
        cancel_request(&((Call *)ticket->data)->cancel);
}
