/* When to save, and which blocks share a segment. Writing competes with a pass for the CPUs, so it
 * waits for a quiet moment unless the memory runs short. Spare columns get segments of their own,
 * so that they age out of the disk cache if nobody reads them.
 *
 * One thread, the ticker, decides when to write, and hands batches of blocks to the writers.
 * A block stays pinned until its segment is published. So a reader always finds it in one place or
 * the other, and a segment is small beside the memory. */
#include "engine/fetch/saver.h"

#include <pthread.h>
#include <string.h>

#include "base/threads.h"
#include "base/ticker.h"
#include "engine/core/shares.h"

#define TICK_US (100 * G_TIME_SPAN_MILLISECOND)
#define QUIET_US (500 * G_TIME_SPAN_MILLISECOND)
#define LONGEST_DELAY_US (30 * G_TIME_SPAN_SECOND)
#define HUNG_US (10 * G_TIME_SPAN_SECOND)
#define MAX_SEGMENT ((gsize)64 << 20)

struct Saver {
    Disk *disk;
    Cache *cache;
    Habits *habits;
    Counters *counters;
    Cancel *stopping;
    guint n_writers;
    GThreadPool *writers; /* its tasks are arrays of Unsaved */
    Ticker *ticker;

    /* The ticker's. */
    guint64 activity;
    gint64 active_at;
    gint64 saved_at;

    gint steps; /* atomic: tells a slow disk from one that hangs */

    GMutex lock; /* guards the rest; taken before the cache's, and never held across I/O */
    GCond changed;
    enum {
        RUNNING,
        MUST_SAVE,
        MUST_END,
        ENDED
    } phase;
    guint busy; /* writers */
    GError *failure;
};

static DiskKind kind_of(const Unsaved *unsaved)
{
    return content_is_index(unsaved->block->key.content) ? DISK_INDEX : DISK_COLUMNS;
}

static gboolean share_a_segment(const Unsaved *a, const Unsaved *b)
{
    return digest_equal(&a->block->key.file, &b->block->key.file) && kind_of(a) == kind_of(b);
}

/* Within a file the row index comes first, since it is worth the most. */
static int by_segment(gconstpointer left, gconstpointer right)
{
    const BlockKey *a = &((const Unsaved *)left)->block->key;
    const BlockKey *b = &((const Unsaved *)right)->block->key;
    int order = memcmp(&a->file, &b->file, sizeof a->file);
    if (order == 0)
        order = (a->content < b->content) - (a->content > b->content);
    return order ? order : (a->record > b->record) - (a->record < b->record);
}

/* The block's parts of one class, for g_free(); or NULL if it has none. */
static DiskPart *parts_of(const Unsaved *unsaved, gboolean spare)
{
    const Block *block = unsaved->block;
    DiskPart *parts = NULL;
    for (guint i = 0; i < block->n_parts; i++) {
        if (!unsaved->states[i] || (unsaved->states[i] != PART_TO_SAVE) != spare)
            continue;
        if (!parts)
            parts = g_new0(DiskPart, block->n_parts);
        parts[i] = (DiskPart){block_part(block, i), block->parts[i].length};
    }
    return parts;
}

static void finish_segment(Saver *saver, DiskWriter *writer)
{
    guint64 written = 0;
    g_autoptr(GError) error = NULL;
    disk_writer_finish(writer, &written, &error);
    COUNTERS_ADD(saver->counters, disk_bytes_written, written);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);
    if (error && !saver->failure) {
        g_warning("%s; going on without it", error->message);
        saver->failure = g_steal_pointer(&error);
    }
}

static void save_segment(Saver *saver, const Unsaved *blocks, guint count, gboolean spare)
{
    DiskWriter *writer = NULL;
    for (guint i = 0; i < count && disk_takes(saver->disk, kind_of(blocks)); i++) {
        const Block *block = blocks[i].block;
        g_autofree DiskPart *parts = parts_of(&blocks[i], spare);
        if (!parts)
            continue;
        if (!writer)
            writer = disk_writer_new(saver->disk, &block->key.file, kind_of(blocks));
        disk_writer_add(writer, (DiskKey){block->key.content, block->key.record}, parts,
                        block->n_parts);
        cache_note_progress(saver->cache);
        g_atomic_int_inc(&saver->steps);
    }
    if (writer)
        finish_segment(saver, writer);
}

static void write_batch(gpointer batch, gpointer data)
{
    Saver *saver = data;
    GArray *unsaved = batch;
    pthread_setname_np(pthread_self(), "writer");
    g_array_sort(unsaved, by_segment);
    const Unsaved *blocks = (Unsaved *)unsaved->data;
    for (guint first = 0, end = 0; first < unsaved->len; first = end) {
        while (end < unsaved->len && share_a_segment(&blocks[first], &blocks[end]))
            end++;
        save_segment(saver, &blocks[first], end - first, FALSE);
        save_segment(saver, &blocks[first], end - first, TRUE);
    }
    cache_finish_saving(saver->cache, unsaved);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);
    saver->busy--;
    g_cond_broadcast(&saver->changed);
    if (saver->phase == RUNNING)
        ticker_wake(saver->ticker);
}

/* With the lock. Hands the oldest unsaved parts to an idle writer, if there are both. */
static gboolean start_batch(Saver *saver, gboolean with_spare)
{
    if (saver->busy == saver->n_writers)
        return FALSE;
    gsize size = share_of(cache_limit(saver->cache), SHARE_SAVING) / MAX(saver->n_writers, 2);
    GArray *unsaved = cache_take_unsaved(saver->cache, with_spare, MIN(size, MAX_SEGMENT));
    if (unsaved->len == 0) {
        g_array_unref(unsaved);
        return FALSE;
    }
    saver->busy++;
    g_thread_pool_push(saver->writers, unsaved, NULL);
    return TRUE;
}

gboolean saver_save(Saver *saver, GError **error)
{
    habits_save(saver->habits);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);
    while (TRUE) {
        if (start_batch(saver, FALSE))
            continue;
        if (saver->busy == 0)
            break;
        g_cond_wait(&saver->changed, &saver->lock);
    }
    if (saver->failure)
        g_propagate_error(error, g_error_copy(saver->failure));
    return saver->failure == NULL;
}

static gboolean is_quiet(Saver *saver)
{
    EngineStats stats = counters_copy(saver->counters);
    guint64 activity = stats.reads + stats.records_read + stats.memory_hits + stats.disk_hits;
    gint64 now = g_get_monotonic_time();
    if (activity != saver->activity) {
        saver->activity = activity;
        saver->active_at = now;
    }
    return now - saver->active_at >= QUIET_US && !cancel_is_requested(saver->stopping);
}

static void save_if_due(Saver *saver)
{
    gint64 now = g_get_monotonic_time();
    gboolean is_due = is_quiet(saver) || now - saver->saved_at >= LONGEST_DELAY_US;
    if (is_due)
        habits_save(saver->habits);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);
    while (cache_usage(saver->cache).must_save && start_batch(saver, TRUE))
        ;
    while (is_due && cache_usage(saver->cache).unsaved > 0 && start_batch(saver, FALSE))
        ;
    if (is_due && saver->busy < saver->n_writers)
        saver->saved_at = now;
}

/* The last save is this thread's too, so that whoever waits for it can give up. */
static void tick(gpointer data)
{
    Saver *saver = data;
    g_mutex_lock(&saver->lock);
    int phase = saver->phase;
    g_mutex_unlock(&saver->lock);
    if (phase == RUNNING) {
        save_if_due(saver);
        return;
    }
    if (phase == MUST_SAVE)
        saver_save(saver, NULL);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);
    saver->phase = ENDED;
    g_cond_broadcast(&saver->changed);
}

gboolean saver_finish(Saver *saver, gboolean saves)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);
    saver->phase = saves ? MUST_SAVE : MUST_END;
    ticker_wake(saver->ticker);
    gint steps = g_atomic_int_get(&saver->steps);
    gint64 deadline = g_get_monotonic_time() + HUNG_US;
    while (saver->phase != ENDED || saver->busy > 0) {
        if (g_cond_wait_until(&saver->changed, &saver->lock, deadline))
            continue;
        if (steps == g_atomic_int_get(&saver->steps)) {
            g_warning("the disk cache does not answer; ending without it");
            return FALSE;
        }
        steps = g_atomic_int_get(&saver->steps);
        deadline = g_get_monotonic_time() + HUNG_US;
    }
    return TRUE;
}

static void wake(gpointer saver)
{
    ticker_wake(((Saver *)saver)->ticker);
}

Saver *saver_new(Disk *disk, Cache *cache, Habits *habits, Counters *counters, Cancel *stopping,
                 guint writers, GError **error)
{
    Saver *saver = g_new(Saver, 1);
    *saver = (Saver){
        disk, cache, habits, counters, stopping, writers, .saved_at = g_get_monotonic_time()};
    g_mutex_init(&saver->lock);
    g_cond_init(&saver->changed);
    saver->writers = threads_start(writers, write_batch, saver, error);
    if (saver->writers)
        saver->ticker = ticker_start("saver", TICK_US, tick, saver, error);
    if (!saver->ticker) {
        saver_free(saver);
        return NULL;
    }
    cache_set_saver(cache, wake, saver);
    return saver;
}

void saver_free(Saver *saver)
{
    cache_set_saver(saver->cache, NULL, NULL);
    g_clear_pointer(&saver->ticker, ticker_stop);
    g_clear_pointer(&saver->writers, threads_finish);
    g_clear_error(&saver->failure);
    g_cond_clear(&saver->changed);
    g_mutex_clear(&saver->lock);
    g_free(saver);
}
