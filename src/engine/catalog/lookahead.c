/* When a pass begins on a file whose predecessor had one lately, a thread opens its successor and
 * starts the first window of the same pass, over the same selection. */
#include "engine/catalog/lookahead.h"

#include <string.h>

#include "base/threads.h"
#include "engine/catalog/catalog_private.h"
#include "engine/scan/pass.h"

#define LISTING_TRUST_US (10 * G_TIME_SPAN_SECOND)
#define MAX_PENDING 4
#define PATHS_REMEMBERED 16

typedef struct {
    char *path;
    GArray *choices; /* Choice: from the file down to the dataset of the pass */
    Request *request;
} Note;

struct Lookahead {
    Catalog *catalog;
    Cancel *stopping;
    GThreadPool *thread;

    /* The thread's: the last directory that was listed. */
    char *directory;
    GPtrArray *listing;
    gint64 listed_at;

    GMutex lock; /* guards the rest */
    GCond done;
    guint pending;
    Lru *passed; /* paths */
};

static gboolean had_pass(Lookahead *lookahead, const char *path)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lookahead->lock);
    return lru_peek(lookahead->passed, path) != NULL;
}

/* Returns whether it is new. */
static gboolean note_pass(Lookahead *lookahead, const char *path)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lookahead->lock);
    if (lru_use(lookahead->passed, path))
        return FALSE;
    char *copy = g_strdup(path);
    lru_add(lookahead->passed, copy, copy);
    lru_trim(lookahead->passed, PATHS_REMEMBERED);
    return TRUE;
}

static void list(Lookahead *lookahead, const char *directory)
{
    gint64 now = g_get_monotonic_time();
    if (g_strcmp0(directory, lookahead->directory) == 0 &&
        now - lookahead->listed_at < LISTING_TRUST_US)
        return;
    g_free(lookahead->directory);
    g_clear_pointer(&lookahead->listing, g_ptr_array_unref);
    lookahead->directory = g_strdup(directory);
    lookahead->listing =
        catalog_list(lookahead->catalog, directory, FALSE, lookahead->stopping, NULL);
    lookahead->listed_at = now;
}

/* The file after path, if the one before it has had a pass; or NULL. */
static char *find_successor(Lookahead *lookahead, const char *path)
{
    const char *slash = strrchr(path, '/');
    g_autofree char *directory = g_strndup(path, slash ? slash - path : 0);
    list(lookahead, directory);

    const char *last = NULL;
    const char *before_last = NULL;
    for (guint i = 0; lookahead->listing && i < lookahead->listing->len; i++) {
        const SourceEntry *entry = lookahead->listing->pdata[i];
        const char *name = entry->name;
        if (entry->stat.kind == SOURCE_DIRECTORY)
            continue;
        if (before_last && g_str_equal(last, slash ? slash + 1 : path)) {
            g_autofree char *predecessor = g_build_path("/", directory, before_last, NULL);
            return had_pass(lookahead, predecessor) ? g_build_path("/", directory, name, NULL)
                                                    : NULL;
        }
        before_last = last;
        last = name;
    }
    return NULL;
}

static void begin_successor(Lookahead *lookahead, const Note *note)
{
    g_autofree char *path = find_successor(lookahead, note->path);
    if (!path || had_pass(lookahead, path))
        return;
    g_autoptr(Dataset) next = catalog_file(lookahead->catalog, path, lookahead->stopping, NULL);
    g_autoptr(SliceList) slices = next ? dataset_list_records(next, NULL) : NULL;
    for (guint i = 0; slices && i < note->choices->len; i++) {
        g_autoptr(SliceList) parent = slices;
        slices = slices_choose(parent, &g_array_index(note->choices, Choice, i), NULL);
    }
    if (slices && slices->n_slices > 0 &&
        filter_check(note->request->filter, g_array_index(next->members, Member, 0).file, NULL))
        pass_launch(next->tools->scanner, slices, note->request, 1);
}

static guint count_pending(Lookahead *lookahead, int change)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lookahead->lock);
    g_cond_broadcast(&lookahead->done);
    return lookahead->pending += change;
}

static void follow(gpointer pointer, gpointer data)
{
    Note *note = pointer;
    Lookahead *lookahead = data;
    count_pending(lookahead, 0); /* orders this call after the last, which another thread made */
    if (!cancel_is_requested(lookahead->stopping))
        begin_successor(lookahead, note);
    request_free(note->request);
    g_array_unref(note->choices);
    g_free(note->path);
    g_free(note);
    count_pending(lookahead, -1);
}

Lookahead *lookahead_new(Catalog *catalog, GError **error)
{
    Lookahead *lookahead = g_new(Lookahead, 1);
    *lookahead = (Lookahead){catalog, catalog->files->stopping,
                             .passed = lru_new(g_str_hash, g_str_equal, g_free)};
    g_mutex_init(&lookahead->lock);
    g_cond_init(&lookahead->done);
    lookahead->thread = threads_start(1, follow, lookahead, error);
    if (!lookahead->thread)
        g_clear_pointer(&lookahead, lookahead_free);
    return lookahead;
}

void lookahead_note(gpointer data, const SliceList *slices, const Request *request)
{
    Lookahead *lookahead = data;
    /* A check keeps nothing, and has its own order of files. Filtered slices took a pass. */
    if (slices->summary.is_chain || !*slices->path || request->breadth == BREADTH_NONE ||
        slices->filter || ((const Dataset *)slices->owner)->part ||
        !note_pass(lookahead, slices->path) || count_pending(lookahead, 0) >= MAX_PENDING)
        return;

    count_pending(lookahead, 1);
    Note *note = g_new(Note, 1);
    *note = (Note){g_strdup(slices->path), g_array_new(FALSE, FALSE, sizeof(Choice)),
                   request_copy(request)};
    for (const Dataset *dataset = slices->owner; dataset->parent; dataset = dataset->parent)
        if (!dataset->choice.condition) /* which the request has as its filter */
            g_array_prepend_val(note->choices, dataset->choice);
    g_thread_pool_push(lookahead->thread, note, NULL);
}

gboolean lookahead_drain(Lookahead *lookahead, gint64 deadline)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lookahead->lock);
    while (lookahead->pending > 0)
        if (!g_cond_wait_until(&lookahead->done, &lookahead->lock, deadline))
            return FALSE;
    return TRUE;
}

void lookahead_free(Lookahead *lookahead)
{
    g_clear_pointer(&lookahead->thread, threads_finish);
    g_clear_pointer(&lookahead->listing, g_ptr_array_unref);
    g_free(lookahead->directory);
    lru_free(lookahead->passed);
    g_cond_clear(&lookahead->done);
    g_mutex_clear(&lookahead->lock);
    g_free(lookahead);
}
