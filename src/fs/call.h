/* A call: a request from the kernel whose work may have to wait.
 *
 * It runs in the thread that has received it, if admission.h allows. Otherwise it is parked, which
 * takes no thread. It is answered exactly once: when its work ends, or earlier by the watchdog, if
 * a signal has told the calling program to end. So Ctrl-C works even while the work hangs. */
#pragma once

#include "fs/admission.h"
#include "fs/nodes.h"
#include "tree/tree.h"

typedef struct Calls Calls;
typedef struct Call Call;

typedef struct {
    gsize size; /* of the struct that begins with the Call */

    /* work may be cancelled and run again from the start. reply follows if it has succeeded. */
    gboolean (*work)(Call *call, GError **error);
    void (*reply)(Call *call, fuse_req_t request);

    /* The rest may be NULL. The first two may run in the watchdog's thread, while work goes on. */
    void (*stand_in)(Call *call, fuse_req_t request); /* answers a lookup that takes long */
    void (*note_failure)(Call *call, int code);       /* before the caller is given this errno */
    void (*clear)(Call *call);

    gboolean is_question; /* as access() is, to which "no" is an answer like any other */
} CallType;

struct Call {
    Tree *tree;
    Node *node;
    Caller caller;
    pid_t thread;      /* the caller's */
    gboolean is_retry; /* the kernel is trying again after ESTALE, which it does only once */

    /* The rest is private. What changes is guarded by the lock of all calls. */
    const CallType *type;
    Calls *calls;
    gboolean is_read;
    Cancel cancel;
    fuse_req_t request; /* NULL once answered */
    gint64 came;
    gint64 examined;
    gint steps; /* cancel.steps, when the watchdog last looked */
    Ticket ticket;
    GList link; /* in the watchdog's queue; data is NULL outside it */
};

/* shared says that other users can reach the mount. At most this many threads work at once. */
Calls *calls_new(Tree *tree, gboolean shared, guint threads);

/* Fails the calls that wait, and all later ones. */
void calls_stop(Calls *calls);
void calls_free(Calls *calls);

/* One round of the watchdog. Call it at this interval, in a thread that runs no calls. */
#define CALLS_WATCH_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)
void calls_watch(Calls *calls);

/* An eventfd that becomes readable when an idle thread should call calls_run_parked(). */
int calls_parked_fd(const Calls *calls);
void calls_run_parked(Calls *calls);

/* Returns a struct of the type's size, zeroed after its Call. It takes over the caller's hold on
 * the node. */
gpointer call_new(Calls *calls, const CallType *type, fuse_req_t request, Node *node);

/* Both run the call, answer it and free it. call_submit() may park it first; name is the one that
 * it looks up, or NULL. call_run() runs it at once, and is only for work that never waits. */
void call_submit(Call *call, Work work, const char *name);
void call_run(Call *call);
