/* There are several windows, one for each position at which somebody reads, so that neither a look
 * at the end of a file nor reads that overtake each other disturb a sequential reader.
 *
 * A window is counted in batches: runs of slices that make one large read. It starts empty, grows
 * by two batches for each that its reader reaches, and stops growing at twice what the scheduler
 * can run, or when its rows would exceed this reader's share of the memory. */
#include "engine/scan/readahead.h"

#include "engine/core/error.h"
#include "engine/scan/allowance.h"
#include "engine/scan/lag.h"

#define N_WINDOWS 8
#define MAX_FILE_REQUESTS 64
#define MAX_BATCH_SLICES 4096
#define MAX_GLANCE ((gsize)16 << 20)

typedef struct {
    gsize first;    /* the slice at which it began */
    gsize position; /* the furthest that was needed */
    gsize ahead;    /* the first that has not been submitted */
    GQueue batches; /* the first slice of each batch beyond position */
    guint size;
    guint64 last_use;  /* 0 for an unused window */
    gboolean is_start; /* first is to be added to the starts, once the window moves */
} Window;

struct Readahead {
    Scanner *scanner;
    const SliceList *list;
    gboolean is_pass;
    gint has_read;       /* atomic */
    gint64 last_advance; /* atomic: its monotonic time; until then, the end of time */

    GMutex lock; /* guards the rest; taken before the scheduler's */
    Request *request;
    Allowance allowance;
    Lru *file_requests; /* by member, for the last few files */
    Volume volume;
    guint n_parts;
    gsize glance_left; /* the bytes of records that are still to be kept whole */
    gsize glance_end;  /* meanwhile, the slice from which on none is read ahead; or 0 */
    Window windows[N_WINDOWS];
    gboolean shares_starts;
    gboolean claims_lag;
    Lag lag;
    guint64 clock;
    gsize span; /* the most slices that one read has needed */
};

Readahead *readahead_new(Scanner *scanner, const SliceList *list, const Request *request)
{
    Readahead *readahead = g_new(Readahead, 1);
    *readahead =
        (Readahead){.scanner = scanner,
                    .list = list,
                    .allowance = allowance_for(scanner, list, request),
                    .is_pass = request->index != 0,
                    .last_advance = G_MAXINT64,
                    .request = request_copy(request),
                    .file_requests = lru_new(NULL, NULL, (GDestroyNotify)file_request_unref)};
    readahead->volume = volume_new(list, readahead->request->rewrite);
    g_mutex_init(&readahead->lock);
    if (!request->filter)
        readahead->request->filter = filter_ref(list->filter);
    if (request->breadth == BREADTH_USUAL && slices_are_excerpt(list)) {
        readahead->request->breadth = BREADTH_DECLARED;
        readahead->allowance.glance = G_MAXSIZE;
    }
    return readahead;
}

void readahead_leave(Readahead *readahead)
{
    lag_end(&readahead->lag, readahead->scanner->cache);
    if (readahead_has_read(readahead))
        g_atomic_int_add(&readahead->scanner->readers, -1);
    for (guint i = 0; i < N_WINDOWS; i++)
        g_queue_clear(&readahead->windows[i].batches);
    volume_clear(&readahead->volume);
    lru_free(readahead->file_requests);
    request_free(readahead->request);
    g_mutex_clear(&readahead->lock);
    g_free(readahead);
}

void readahead_free(Readahead *readahead)
{
    scheduler_abandon(readahead->scanner->scheduler, readahead);
    readahead_leave(readahead);
}

gboolean readahead_has_read(Readahead *readahead)
{
    return g_atomic_int_get(&readahead->has_read);
}

static void add_part(Readahead *readahead, BankPart part, const guint64 *slice_rows)
{
    if (!column_set_add(readahead->request->columns, part.bank, part.part))
        return;
    lru_trim(readahead->file_requests, 0);
    readahead->n_parts++;
    volume_add(&readahead->volume, part, slice_rows);

    /* What was submitted lacks this part, and more may follow, so the windows start again. */
    for (Window *window = readahead->windows; window < readahead->windows + N_WINDOWS; window++) {
        g_queue_clear(&window->batches);
        window->ahead = window->position;
        window->size = 0;
    }
}

void readahead_add(Readahead *readahead, BankPart part, const guint64 *slice_rows)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    add_part(readahead, part, slice_rows);
}

void readahead_add_all(Readahead *readahead, const ColumnSet *columns)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    for (guint i = 0; i < columns->banks->len; i++) {
        const BankParts *entry = column_set_at(columns, i);
        for (guint part = 0; part < parts_in_bank(entry->bank); part++)
            if (entry->parts[part])
                add_part(readahead, (BankPart){entry->bank, part}, NULL);
    }
}

void readahead_remove(Readahead *readahead, BankPart part)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    if (!column_set_remove(readahead->request->columns, part.bank, part.part))
        return;
    lru_trim(readahead->file_requests, 0);
    volume_remove(&readahead->volume, part);
}

void readahead_note_rows(Readahead *readahead, const HipoSchema *bank, guint64 rows)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    volume_note_rows(&readahead->volume, bank, rows);
}

guint readahead_count_parts(Readahead *readahead)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    return readahead->n_parts;
}

void readahead_expect_more(Readahead *readahead, gsize first, gsize end)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    if (readahead->request->breadth != BREADTH_USUAL)
        return;
    gsize memory = cache_limit(readahead->scanner->cache);
    readahead->glance_left = MIN(share_of(memory, SHARE_GLANCE), MAX_GLANCE);
    readahead->allowance.glance = share_of(memory, SHARE_STEP) / MAX(end - first, 1);
    readahead->glance_end = end;
    lru_trim(readahead->file_requests, 0);
}

void readahead_share_starts(Readahead *readahead)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    readahead->shares_starts = TRUE;
}

void readahead_claim_lag(Readahead *readahead)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    readahead->claims_lag = TRUE;
}

static void count_glance(Readahead *readahead, gsize first, gsize end)
{
    for (gsize i = first; i < end && readahead->glance_left > 0; i++) {
        readahead->glance_left -=
            MIN(readahead->glance_left, slices_record(readahead->list, i)->length);
        if (readahead->glance_left == 0) {
            readahead->allowance.glance = 0;
            lru_trim(readahead->file_requests, 0);
        }
    }
}

/* A new reference. */
static FileRequest *request_for(Readahead *readahead, gsize slice)
{
    gpointer member = GUINT_TO_POINTER(readahead->list->slices[slice].member);
    FileRequest *request = lru_use(readahead->file_requests, member);
    if (!request) {
        lru_trim(readahead->file_requests, MAX_FILE_REQUESTS - 1);
        request = file_request_new(slices_file(readahead->list, slice), GPOINTER_TO_UINT(member),
                                   readahead->request, &readahead->allowance, readahead);
        lru_add(readahead->file_requests, member, request);
    }
    return file_request_ref(request);
}

/* A pass leaves out no slice. */
static gsize next_with_rows(const Readahead *readahead, gsize slice)
{
    return readahead->is_pass ? slice : volume_next_with_rows(&readahead->volume, slice);
}

static gboolean follows(const Readahead *readahead, gsize slice)
{
    const Slice *slices = readahead->list->slices;
    return slice < readahead->list->n_slices && slices[slice].member == slices[slice - 1].member &&
           slices[slice].record == slices[slice - 1].record + 1 &&
           next_with_rows(readahead, slice) == slice;
}

/* The slices from first on that make a read of at least LARGE_READ, or of at most cap bytes. */
static gsize fill_batch(const Readahead *readahead, gsize first, gsize limit, gsize cap,
                        gsize *bytes)
{
    gsize end = first;
    limit = MIN(limit, first + MAX_BATCH_SLICES);
    for (*bytes = 0; end < limit && *bytes < LARGE_READ; end++) {
        gsize length = slices_record(readahead->list, end)->length;
        if (end > first && (!follows(readahead, end) || *bytes + length > cap))
            break;
        *bytes += length;
    }
    return end;
}

static gsize batch_end(const Readahead *readahead, gsize first, gsize limit)
{
    gsize cap = scheduler_job_limit(readahead->scanner->scheduler);
    gsize bytes = 0;
    gsize end = fill_batch(readahead, first, limit, cap, &bytes);
    if (end == limit || !follows(readahead, end))
        return end;

    /* A short rest of the file joins the batch. */
    gsize rest = 0;
    gsize further = fill_batch(readahead, end, limit, cap, &rest);
    return rest < LARGE_READ && bytes + rest <= cap ? further : end;
}

static void submit(Readahead *readahead, FileRequest *request, gsize first, gsize end)
{
    Scanner *scanner = readahead->scanner;
    count_glance(readahead, first, end);
    if (first < end &&
        scheduler_submit(scanner->scheduler, request, &readahead->list->slices[first],
                         end - first) &&
        g_atomic_int_compare_and_exchange(&readahead->has_read, FALSE, TRUE))
        g_atomic_int_inc(&scanner->readers);
}

/* Submits what the memory lacks of the window's next batch, which ends at limit or before. */
static void add_batch(Readahead *readahead, Window *window, gsize limit)
{
    gsize first = window->ahead;
    g_autoptr(FileRequest) request = request_for(readahead, first);
    gsize end = file_request_reads_pieces(request) ? first + 1 : batch_end(readahead, first, limit);
    if (first > window->position)
        g_queue_push_tail(&window->batches, GSIZE_TO_POINTER(first));

    for (gsize i = first; i < end; i++) {
        if (file_request_is_met(request, readahead->scanner->cache, &readahead->list->slices[i])) {
            submit(readahead, request, first, i);
            first = i + 1;
        }
    }
    submit(readahead, request, first, end);
    window->ahead = next_with_rows(readahead, end);
}

static gboolean has_memory(const Readahead *readahead, const Window *window)
{
    guint readers = g_atomic_int_get(&readahead->scanner->readers);
    return volume_bytes(&readahead->volume, window->position, window->ahead + 1) <=
           cache_share(readahead->scanner->cache, SHARE_READAHEAD) / MAX(readers, 1);
}

static guint largest_window(guint depth)
{
    return 2 * depth + 2;
}

guint readahead_reach(const Scanner *scanner)
{
    return largest_window(scheduler_most_depth(scanner->scheduler));
}

static void fill(Readahead *readahead, Window *window, gsize needed_end)
{
    gsize end = readahead->list->n_slices;
    if (!readahead->is_pass)
        end = starts_next(&readahead->list->starts, MAX(window->position, needed_end - 1), end);
    if (readahead->glance_left > 0 && needed_end <= readahead->glance_end)
        end = MIN(end, readahead->glance_end);
    guint most = largest_window(scheduler_depth(readahead->scanner->scheduler));
    /* A part is short, and its column is read whole. */
    const Request *request = readahead->request;
    gboolean needs_all = readahead->is_pass || (request->is_part && !request->is_whole_query);
    window->size = needs_all ? most : MIN(window->size, most);
    while (window->ahead < end && window->batches.length < most &&
           (window->ahead < needed_end || window->batches.length < window->size) &&
           (window->ahead == window->position || has_memory(readahead, window)))
        add_batch(readahead, window, window->size > 0 ? end : needed_end);
}

/* The kernel has several reads under way at once, which arrive a little early or late. */
static gboolean is_near(const Readahead *readahead, const Window *window, gsize slice)
{
    if (slice > window->position)
        return slice < window->ahead + readahead->span;
    return slice >= window->first && window->position - slice < 2 * readahead->span;
}

static Window *window_at(Readahead *readahead, gsize slice)
{
    Window *oldest = readahead->windows;
    Window *near = NULL;
    gboolean is_start = readahead->shares_starts;
    for (Window *window = readahead->windows; window < readahead->windows + N_WINDOWS; window++) {
        if (window->last_use && window->position <= slice && slice <= window->ahead)
            return window;
        if (window->last_use && is_near(readahead, window, slice))
            near = window;
        if (window->last_use && window->first <= slice && slice <= window->position)
            is_start = FALSE;
        if (window->last_use < oldest->last_use)
            oldest = window;
    }
    if (near)
        return near;
    g_queue_clear(&oldest->batches);
    *oldest = (Window){.first = slice, .position = slice, .ahead = slice, .is_start = is_start};
    return oldest;
}

static void move_window(Readahead *readahead, Window *window, gsize slice)
{
    Starts *starts = (Starts *)&readahead->list->starts;
    starts_reach(starts, window->position, slice);
    if (window->is_start)
        starts_add(starts, window->first);
    window->is_start = FALSE;
    window->position = MIN(slice, window->ahead);
    window->size += slice >= window->ahead ? 2 : 0;
}

void readahead_advance(Readahead *readahead, gsize slice, gsize end)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    __atomic_store_n(&readahead->last_advance, g_get_monotonic_time(), __ATOMIC_RELAXED);
    if (readahead->claims_lag)
        lag_note(&readahead->lag, readahead->scanner->cache, &readahead->volume, slice);
    readahead->span = MAX(readahead->span, end - slice);
    Window *window = window_at(readahead, slice);
    window->last_use = ++readahead->clock;
    if (slice > window->position)
        move_window(readahead, window, slice);
    else if (window->ahead >= end)
        return;
    for (GQueue *batches = &window->batches;
         batches->head && GPOINTER_TO_SIZE(batches->head->data) <= window->position;
         window->size += 2)
        g_queue_pop_head(batches);
    fill(readahead, window, end);
}

FileRequest *readahead_request(Readahead *readahead, gsize slice)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&readahead->lock);
    return request_for(readahead, slice);
}

/* A new reference to a request that has the part, which is then translated. */
static FileRequest *request_with(Readahead *readahead, gsize slice, BankPart *part)
{
    g_mutex_lock(&readahead->lock);
    if (part->bank) /* Another thread may have removed it. */
        add_part(readahead, *part, NULL);
    FileRequest *request = request_for(readahead, slice);
    g_mutex_unlock(&readahead->lock);
    *part = file_request_translate(request, *part);
    return request;
}

static Block *find(const Readahead *readahead, const FileRequest *request, gsize slice,
                   BankPart part)
{
    Scanner *scanner = readahead->scanner;
    Block *block =
        file_request_find(request, scanner->cache, &readahead->list->slices[slice], part);
    if (block && !readahead->is_pass)
        COUNTERS_ADD(scanner->counters, memory_hits, 1);
    return block;
}

Block *readahead_find(Readahead *readahead, gsize slice, BankPart *part)
{
    g_autoptr(FileRequest) request = request_with(readahead, slice, part);
    return find(readahead, request, slice, *part);
}

Block *readahead_get(Readahead *readahead, gsize slice, BankPart *part, Cancel *cancel,
                     GError **error)
{
    Scanner *scanner = readahead->scanner;
    if (!check_not_cancelled(cancel, scanner->stopping, error))
        return NULL;
    g_autoptr(FileRequest) request = request_with(readahead, slice, part);
    Block *block = find(readahead, request, slice, *part);
    gint64 since = __atomic_load_n(&readahead->last_advance, __ATOMIC_RELAXED);
    return block ? block
                 : scheduler_await(scanner->scheduler, request, &readahead->list->slices[slice],
                                   *part, since, cancel, error);
}
