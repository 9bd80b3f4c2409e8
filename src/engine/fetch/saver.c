/* When to save, and which blocks share a segment. Writing competes with a pass for the CPUs, so it
 * waits for a quiet moment unless the memory runs short. Spare columns get segments of their own,
 * so that they age out of the disk cache if nobody reads them.
 *
 * A block stays pinned until its segment is published. So a reader always finds it in one place or
 * the other, and a segment is small beside the memory. */
#include "engine/fetch/saver.h"

#include <string.h>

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
    Ticker *ticker;

    /* The ticker's. */
    guint64 activity;
    gint64 active_at;
    gint64 saved_at;
    gboolean is_up_to_date; /* nothing has happened since all was saved */

    gint steps; /* atomic: tells a slow disk from one that hangs */

    GMutex lock; /* guards the next two */
    enum {
        RUNNING,
        MUST_SAVE,
        MUST_END,
        ENDED
    } phase;
    GCond ended;

    GMutex turn; /* guards failure, and is held while saving; no reader ever takes it */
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
    if (!disk_writer_finish(writer, &written, &error) && !saver->failure) {
        g_warning("%s; going on without it", error->message);
        saver->failure = g_steal_pointer(&error);
    }
    COUNTERS_ADD(saver->counters, disk_bytes_written, written);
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

/* Saves the oldest parts. Returns whether there were any. */
static gboolean save_some(Saver *saver, gboolean with_spare)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->turn);
    GArray *unsaved =
        cache_take_unsaved(saver->cache, with_spare,
                           MIN(share_of(cache_limit(saver->cache), SHARE_SEGMENT), MAX_SEGMENT));
    g_array_sort(unsaved, by_segment);
    const Unsaved *blocks = (Unsaved *)unsaved->data;
    guint count = unsaved->len;
    for (guint first = 0, end = 0; first < count; first = end) {
        while (end < count && share_a_segment(&blocks[first], &blocks[end]))
            end++;
        save_segment(saver, &blocks[first], end - first, FALSE);
        save_segment(saver, &blocks[first], end - first, TRUE);
    }
    cache_finish_saving(saver->cache, unsaved);
    return count > 0;
}

gboolean saver_save(Saver *saver, GError **error)
{
    habits_save(saver->habits);
    while (save_some(saver, FALSE))
        ;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->turn);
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
        saver->is_up_to_date = FALSE;
    }
    return now - saver->active_at >= QUIET_US && !cancel_is_requested(saver->stopping);
}

static void save_while_quiet(Saver *saver)
{
    while (is_quiet(saver) && save_some(saver, FALSE))
        ;
    if (!is_quiet(saver))
        return;
    saver_save(saver, NULL);
    saver->is_up_to_date = TRUE;
}

static void save_if_due(Saver *saver)
{
    while (cache_usage(saver->cache).must_save && save_some(saver, TRUE))
        ;

    gint64 now = g_get_monotonic_time();
    gboolean has_unsaved = cache_usage(saver->cache).unsaved > 0;
    if (is_quiet(saver) && (has_unsaved || !saver->is_up_to_date)) {
        save_while_quiet(saver);
    } else if (has_unsaved && now - saver->saved_at < LONGEST_DELAY_US) {
        return;
    } else if (has_unsaved) {
        habits_save(saver->habits);
        if (save_some(saver, FALSE))
            return; /* the next tick goes on */
    }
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
    g_cond_signal(&saver->ended);
}

gboolean saver_finish(Saver *saver, gboolean saves)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&saver->lock);
    saver->phase = saves ? MUST_SAVE : MUST_END;
    ticker_wake(saver->ticker);
    while (saver->phase != ENDED) {
        gint steps = g_atomic_int_get(&saver->steps);
        if (!g_cond_wait_until(&saver->ended, &saver->lock, g_get_monotonic_time() + HUNG_US) &&
            saver->phase != ENDED && steps == g_atomic_int_get(&saver->steps)) {
            g_warning("the disk cache does not answer; ending without it");
            return FALSE;
        }
    }
    return TRUE;
}

static void wake(gpointer saver)
{
    ticker_wake(((Saver *)saver)->ticker);
}

Saver *saver_new(Disk *disk, Cache *cache, Habits *habits, Counters *counters, Cancel *stopping,
                 GError **error)
{
    Saver *saver = g_new(Saver, 1);
    *saver = (Saver){disk,
                     cache,
                     habits,
                     counters,
                     stopping,
                     .saved_at = g_get_monotonic_time(),
                     .is_up_to_date = TRUE};
    g_mutex_init(&saver->lock);
    g_cond_init(&saver->ended);
    g_mutex_init(&saver->turn);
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
    g_clear_error(&saver->failure);
    g_mutex_clear(&saver->turn);
    g_cond_clear(&saver->ended);
    g_mutex_clear(&saver->lock);
    g_free(saver);
}
