/* Turning stored columns back into blocks. They are transient, since the disk keeps them. */
#include "engine/fetch/restore.h"

static gboolean read_parts(DiskEntry *entry, Block *block)
{
    for (guint i = 0; i < block->n_parts; i++)
        if (block_part(block, i) && !disk_entry_read(entry, i, block_part(block, i)))
            return FALSE;
    return TRUE;
}

/* Whether the offsets end at the rows that were counted, as far as those are known. */
static gboolean agrees_with_counts(Cache *cache, const Block *block, const HipoSchema *bank,
                                   guint32 events)
{
    BlockKey key = {block->key.file, block->key.record, CONTENT_COUNTS};
    Block *counts = bank_is_made_up(bank) ? NULL : cache_find(cache, &key, 0);
    if (!counts)
        return TRUE;
    const HipoBankCount *count = block_find_count(counts, bank->id);
    gboolean agrees = block_offsets(block)[events] == (count ? count->rows : 0);
    cache_release(cache, counts);
    return agrees;
}

/* Restores the parts that are set in states. *result is a pinned block, or NULL if there was no
 * space and nobody waits. */
static gboolean restore_bank(const Restorer *restorer, const Task *task, const HipoSchema *bank,
                             guint8 *states, Block **result)
{
    const Digest *id = &task->request->id;
    guint32 record = task->slice.record;
    guint n_parts = parts_in_bank(bank);
    if (!restorer->disk || !disk_has_content(restorer->disk, id, bank->id))
        return FALSE;
    g_autoptr(DiskEntry) entry =
        disk_find(restorer->disk, id, (DiskKey){bank->id, record}, states, n_parts);
    if (!entry)
        return FALSE;

    g_autofree guint32 *lengths = g_new0(guint32, n_parts);
    for (guint i = 0; i < n_parts; i++) {
        if (states[i]) {
            states[i] = PART_SAVED;
            lengths[i] = disk_entry_length(entry, i);
        }
    }
    BlockKey key = file_request_key(task->request, record, bank->id);
    gboolean is_awaited = task->is_awaited && task->part.bank == bank;
    Block *block =
        cache_allocate(restorer->cache, &key, &(BlockShape){n_parts, states, lengths},
                       RETAIN_TRANSIENT, is_awaited ? EVICT_OR_WAIT : EVICT_UNPINNED, NULL);
    if (!block)
        return !is_awaited;
    if (!read_parts(entry, block) || !block_bank_is_valid(block, bank, task->slice.events) ||
        !agrees_with_counts(restorer->cache, block, bank, task->slice.events)) {
        cache_release(restorer->cache, block);
        return FALSE;
    }
    cache_publish(restorer->cache, block);
    COUNTERS_ADD(restorer->counters, disk_hits, 1);
    *result = block;
    return TRUE;
}

/* With answer, it also gets the awaited block, while the new one is still pinned. */
static gboolean complete_bank(const Restorer *restorer, const Task *task, const BankParts *bank,
                              Block **answer)
{
    g_autofree guint8 *states =
        file_request_lacks(task->request, restorer->cache, task->slice.record, bank);
    Block *block = NULL;
    /* A segment may be merged into another between finding an entry and reading it. */
    for (guint attempt = 1; states && !restore_bank(restorer, task, bank->bank, states, &block);
         attempt++)
        if (attempt == 2)
            return FALSE;
    if (answer)
        *answer = file_request_find(task->request, restorer->cache, &task->slice, task->part);
    if (block)
        cache_release(restorer->cache, block);
    return !answer || *answer;
}

gboolean restore_task(const Restorer *restorer, const Task *task, Block **answer)
{
    const FileRequest *request = task->request;
    if (request->index) {
        *answer = file_request_find(request, restorer->cache, &task->slice, (BankPart){0});
        return *answer != NULL;
    }

    /* The awaited bank comes last, since its pin rules out waiting for memory. */
    const BankParts *awaited = NULL;
    for (guint i = 0; i < request->columns->banks->len; i++) {
        const BankParts *bank = column_set_at(request->columns, i);
        if (task->is_awaited && bank->bank == task->part.bank)
            awaited = bank;
        else if (!complete_bank(restorer, task, bank, NULL))
            return FALSE;
    }
    return !awaited || complete_bank(restorer, task, awaited, answer);
}
