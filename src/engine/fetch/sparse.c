/* Evaluating conditions on an open record, and counting among the events that meet them. */
#include "engine/fetch/sparse.h"

#include <string.h>

#include "engine/fetch/derive.h"
#include "hipo/error.h"

gboolean unfiltered_extract(Unfiltered *unfiltered, const Extraction *extraction,
                            const HipoSchema *bank, const guint8 *parts, GError **error)
{
    HipoRecord *record = extraction->record;
    g_autofree guint32 *lengths =
        request_part_lengths(bank, file_record(extraction->file, extraction->number)->events,
                             hipo_record_rows(record, bank));
    gsize size = block_part_size(lengths[PART_OFFSETS]);
    for (guint part = 1; part < parts_in_bank(bank); part++)
        size += parts[part] ? block_part_size(lengths[part]) : 0;
    unfiltered->buffer = pool_take(extraction->unfiltered, size, extraction->decoder, NULL, error);
    if (!unfiltered->buffer)
        return FALSE;

    unfiltered->parts = g_new0(guint8 *, parts_in_bank(bank));
    guint8 *next = unfiltered->buffer->bytes;
    for (guint part = 0; part < parts_in_bank(bank); part++) {
        if (part != PART_OFFSETS && !parts[part])
            continue;
        unfiltered->parts[part] = next;
        next += block_part_size(lengths[part]);
        if (part != PART_OFFSETS && hipo_record_layout(record) != HIPO_LAYOUT_WHOLE)
            COUNTERS_ADD(extraction->counters, bytes_inflated, lengths[part]);
    }
    if (extraction->events)
        hipo_record_want(record, (const guint32 *)extraction->events->data,
                         extraction->events->len);
    gboolean ok = hipo_record_extract(record, extraction->decoder, extraction->scratch, bank,
                                      (guint32 *)unfiltered->parts[PART_OFFSETS],
                                      unfiltered->parts + part_of_column(0), error);
    hipo_record_want(record, NULL, 0);
    return ok;
}

void unfiltered_clear(Unfiltered *unfiltered)
{
    g_clear_pointer(&unfiltered->parts, g_free);
    g_clear_pointer(&unfiltered->buffer, buffer_release);
}

void sparse_needs(HipoRecord *record, const Task *task, HipoNeeds *needs)
{
    const ColumnSet *tested = task->request->tested;
    for (guint i = 0; !task->events && i < tested->banks->len; i++) {
        const BankParts *entry = column_set_at(tested, i);
        hipo_record_need_columns(record, entry->bank, entry->parts + part_of_column(0), needs);
    }
}

typedef struct {
    const Extraction *extraction;
    guint32 member;
} Selector;

/* What a condition has of an open record. */
typedef struct {
    const Extraction *extraction;
    const GArray *events;
    Unfiltered *bank;
} Extracted;

static gboolean find_in_record(gpointer data, const BankParts *bank, ConditionRows *rows,
                               GError **error)
{
    const Extracted *extracted = data;
    unfiltered_clear(extracted->bank);
    if (hipo_record_rows(extracted->extraction->record, bank->bank) > 0 &&
        !unfiltered_extract(extracted->bank, extracted->extraction, bank->bank, bank->parts, error))
        return FALSE;
    *rows = (ConditionRows){extracted->bank->parts, extracted->events};
    return TRUE;
}

static gboolean apply_to_record(gconstpointer data, const Filter *filter, GArray *events,
                                GError **error)
{
    const Selector *selector = data;
    const Extraction *extraction = selector->extraction;
    g_auto(Unfiltered) bank = {0};
    ConditionRecord record = {
        extraction->file->dictionary, file_record(extraction->file, extraction->number)->tag,
        selector->member, find_in_record, &(Extracted){extraction, events, &bank}};
    return condition_apply(filter->condition, &record, events, error);
}

gboolean sparse_select(const Extraction *extraction, Task *task, GError **error)
{
    Selector selector = {extraction, task->slice.member};
    Filtering filtering = derive_filtering(extraction->cache, task);
    filtering.apply = apply_to_record;
    filtering.data = &selector;
    if (!task->events && !(task->events = filter_events(task->request->filter, &filtering, error)))
        return FALSE;
    return task->request->index == CONTENT_EVENTS || task->events->len == task->slice.events ||
           HIPO_DAMAGED(error, "its selected events are not those in the stored index; "
                               "delete or rebuild that index");
}

HipoBankCount sparse_count(HipoRecord *record, const GArray *events, guint32 n_events,
                           const HipoSchema *bank)
{
    g_autofree guint32 *offsets = g_new(guint32, n_events + 1);
    g_autofree guint8 **no_columns = g_new0(guint8 *, bank->n_columns + 1);
    hipo_record_extract(record, NULL, NULL, bank, offsets, no_columns, NULL);
    HipoBankCount count = event_list_count(events, offsets);
    count.id = bank->id;
    return count;
}

void sparse_recount(const Extraction *extraction, guint32 first, guint32 end, gboolean composites,
                    GArray *entries)
{
    g_autoptr(GArray) events = event_list_new(end - first);
    for (guint32 i = first; i < end; i++)
        g_array_append_vals(events, &g_array_index(extraction->events, guint32, i), 1);
    guint32 n_events = file_record(extraction->file, extraction->number)->events;

    gsize size = g_array_get_element_size(entries);
    guint kept = 0;
    for (guint i = 0; events->len > 0 && i < entries->len; i++) {
        HipoBankCount *count = (HipoBankCount *)(entries->data + i * size);
        g_autofree HipoSchema *composite =
            composites ? hipo_composite_schema(count->id, ((HipoCompositeCount *)count)->format)
                       : NULL;
        const HipoSchema *bank =
            composites ? composite
                       : hipo_dictionary_find(extraction->file->dictionary->banks, count->id);
        if (bank)
            *count = sparse_count(extraction->record, events, n_events, bank);
        /* A composite without a valid format stays, so that it fails when it is read. */
        if (!bank || count->rows > 0)
            memmove(entries->data + kept++ * size, count, size);
    }
    g_array_set_size(entries, kept);
}
