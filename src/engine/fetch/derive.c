/* A condition is evaluated on kept columns, and the selected rows are copied out of those. The copy
 * is transient, since it can be made again. Whatever is missing means that the record is read. */
#include "engine/fetch/derive.h"

typedef struct {
    const Restorer *restorer;
    const Task *task;
} Deriver;

/* Some parts of one bank, as a wider filter has them. */
typedef struct {
    Cache *cache;
    BlockKey key;
    GArray *ranks;     /* of the wanted events, among its own */
    GPtrArray *pinned; /* Block */
    guint8 **parts;    /* valid while those are */
} Wider;

static void wider_unpin(Wider *wider)
{
    while (wider->pinned && wider->pinned->len > 0)
        cache_release(wider->cache, g_ptr_array_steal_index(wider->pinned, 0));
}

static void wider_clear(Wider *wider)
{
    wider_unpin(wider);
    g_clear_pointer(&wider->pinned, g_ptr_array_unref);
    g_clear_pointer(&wider->ranks, g_array_unref);
    g_free(wider->parts);
    *wider = (Wider){0};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Wider, wider_clear)

static gboolean wider_pin(Wider *wider, const BankParts *bank, guint n_events)
{
    for (guint part = 0; part < parts_in_bank(bank->bank); part++) {
        if (!bank->parts[part])
            continue;
        Block *block = cache_find(wider->cache, &wider->key, part);
        if (!block)
            return FALSE;
        g_ptr_array_add(wider->pinned, block);
        cache_note_read(wider->cache, block, part);
        wider->parts[part] = block_part(block, part);
        /* The blocks may come from different daemons, and must agree before they are mixed. */
        const guint32 *offsets = (const guint32 *)wider->parts[PART_OFFSETS];
        if (block->parts[PART_OFFSETS].length != (n_events + 1) * sizeof *offsets ||
            block_offsets(block)[n_events] != offsets[n_events])
            return FALSE;
    }
    return TRUE;
}

Filtering derive_filtering(Cache *cache, const Task *task)
{
    return (Filtering){cache, task->request->file, task->slice.member, task->slice.record};
}

GArray *derive_known_events(Cache *cache, const Task *task)
{
    Filtering filtering = derive_filtering(cache, task);
    return filter_events(task->request->filter, &filtering, NULL);
}

/* Brings columns that a filter's n_events have on disk into memory. */
static gboolean restore_columns(const Deriver *deriver, const Filter *filter, guint n_events,
                                ColumnSet *columns)
{
    const Slice *slice = &deriver->task->slice;
    FileRequest request = *deriver->task->request;
    request.filter = (Filter *)filter;
    request.id = filter_id(filter, request.file, slice->member);
    request.index = 0;
    request.columns = columns;
    Task task = {&request, {slice->member, slice->record, 0, n_events, n_events}};
    return restore_task(deriver->restorer, &task, &(Block *){NULL});
}

/* Looks for the one bank of columns in each filter that is wider than this one, the narrowest
 * first. Returns how many events that has, with the parts pinned; or -1. */
static gint64 find_wider(const Deriver *deriver, const Filter *filter, const GArray *events,
                         ColumnSet *columns, Wider *wider)
{
    const BankParts *bank = column_set_at(columns, 0);
    Filtering filtering = derive_filtering(deriver->restorer->cache, deriver->task);
    while (filter) {
        filter = filter->parent;
        g_autoptr(GArray) held = filter_events(filter, &filtering, NULL);
        if (!held || !restore_columns(deriver, filter, held->len, columns))
            continue;
        *wider = (Wider){
            filtering.cache,
            {filter_id(filter, filtering.file, filtering.member), filtering.record, bank->bank->id},
            event_list_within(events, held),
            g_ptr_array_new(),
            g_new0(guint8 *, parts_in_bank(bank->bank))};
        if (wider->ranks && wider_pin(wider, bank, held->len))
            return held->len;
        wider_clear(wider);
    }
    return -1;
}

/* With a bank of NULL: whether the record has been counted at all. */
static gboolean has_no_rows(const Deriver *deriver, const Filter *filter, const HipoSchema *bank)
{
    Cache *cache = deriver->restorer->cache;
    Block *counts = request_find_counts_without(cache, deriver->task->request->file, filter,
                                                &deriver->task->slice, bank);
    if (counts)
        cache_release(cache, counts);
    return counts != NULL;
}

/* What a condition has of the kept columns. */
typedef struct {
    const Deriver *deriver;
    const Filter *filter;
    const GArray *events;
    Wider *bank;
} Kept;

static gboolean find_kept(gpointer data, const BankParts *bank, ConditionRows *rows,
                          G_GNUC_UNUSED GError **error)
{
    const Kept *kept = data;
    wider_clear(kept->bank);
    g_autoptr(ColumnSet) columns = column_set_new();
    for (guint part = 0; part < parts_in_bank(bank->bank); part++)
        if (bank->parts[part])
            column_set_add(columns, bank->bank, part);
    if (!has_no_rows(kept->deriver, kept->filter->parent, bank->bank) &&
        find_wider(kept->deriver, kept->filter, kept->events, columns, kept->bank) < 0)
        return FALSE;
    *rows = (ConditionRows){kept->bank->parts, kept->bank->ranks};
    return TRUE;
}

/* A record that has had no pass is read even if the outcome is plain, to be counted and kept. */
static gboolean apply_to_kept(gconstpointer data, const Filter *filter, GArray *events,
                              G_GNUC_UNUSED GError **error)
{
    const Deriver *deriver = data;
    const Slice *slice = &deriver->task->slice;
    const File *file = deriver->task->request->file;
    g_auto(Wider) bank = {0};
    ConditionRecord record = {file->dictionary, file_record(file, slice->record)->tag,
                              slice->member, find_kept, &(Kept){deriver, filter, events, &bank}};
    return has_no_rows(deriver, filter->parent, NULL) &&
           condition_apply(filter->condition, &record, events, NULL);
}

static GArray *derive_events(const Deriver *deriver)
{
    Filtering filtering = derive_filtering(deriver->restorer->cache, deriver->task);
    filtering.apply = apply_to_kept;
    filtering.data = deriver;
    return filter_events(deriver->task->request->filter, &filtering, NULL);
}

static guint32 rows_in(const Wider *wider)
{
    return event_list_count(wider->ranks, (const guint32 *)wider->parts[PART_OFFSETS]).rows;
}

/* Copies the parts whose state is PART_DROPPABLE. */
static gboolean copy_parts(const Deriver *deriver, const HipoSchema *bank, const guint8 *states,
                           const GArray *events)
{
    const Task *task = deriver->task;
    g_autoptr(ColumnSet) columns = column_set_new();
    for (guint part = 0; part < parts_in_bank(bank); part++)
        if (states[part])
            column_set_add(columns, bank, part);
    g_auto(Wider) wider = {0};
    gint64 n_held = find_wider(deriver, task->request->filter, events, columns, &wider);
    if (n_held < 0)
        return FALSE;
    guint32 rows = rows_in(&wider);
    wider_unpin(&wider); /* since an allocation may wait */

    g_autofree guint32 *lengths = request_part_lengths(bank, events->len, rows);
    BlockKey key = file_request_key(task->request, task->slice.record, bank->id);
    Block *block =
        cache_allocate(wider.cache, &key, &(BlockShape){parts_in_bank(bank), states, lengths},
                       RETAIN_TRANSIENT, EVICT_UNPINNED, NULL);
    if (!block)
        return FALSE;
    gboolean is_there =
        wider_pin(&wider, column_set_at(columns, 0), (guint)n_held) && rows_in(&wider) == rows;
    if (is_there) {
        event_list_fill(wider.ranks, bank, wider.parts, block);
        cache_publish(wider.cache, block);
    }
    cache_release(wider.cache, block);
    return is_there;
}

static gboolean derive_columns(const Deriver *deriver, const ColumnSet *columns)
{
    const Task *task = deriver->task;
    g_autoptr(GArray) events = derive_events(deriver);
    if (!events || events->len != task->slice.events)
        return FALSE;
    for (guint i = 0; i < columns->banks->len; i++) {
        const BankParts *bank = column_set_at(columns, i);
        g_autofree guint8 *states =
            file_request_lacks(task->request, deriver->restorer->cache, task->slice.record, bank);
        if (states && !copy_parts(deriver, bank->bank, states, events))
            return FALSE;
    }
    return TRUE;
}

/* The offsets of the one bank that matters do as well as the counts of all. */
static gboolean derive_count(const Deriver *deriver)
{
    const Task *task = deriver->task;
    if (!task->request->counted)
        return FALSE;
    g_autoptr(ColumnSet) columns = column_set_new();
    column_set_add(columns, task->request->counted, PART_OFFSETS);
    return restore_columns(deriver, task->request->filter, task->slice.events, columns) ||
           derive_columns(deriver, columns);
}

static gboolean derive(const Deriver *deriver)
{
    const FileRequest *request = deriver->task->request;
    if (request->index != CONTENT_EVENTS)
        return request->index ? derive_count(deriver) : derive_columns(deriver, request->columns);
    g_autoptr(GArray) events = derive_events(deriver);
    return events != NULL;
}

gboolean derive_task(const Restorer *restorer, const Task *task, Block **answer)
{
    return restore_task(restorer, task, answer) ||
           (task->request->filter && derive(&(Deriver){restorer, task}) &&
            restore_task(restorer, task, answer));
}
