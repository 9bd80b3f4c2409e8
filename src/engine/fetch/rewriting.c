/* The rules that follow from a rewrite for one source file, and the block that they give. */
#include "engine/fetch/rewriting.h"

#include "engine/fetch/rewrite.h"
#include "hipo/error.h"
#include "hipo/record/copy.h"

/* A chain's bank has only columns that each file has, with the same type. */
static char *refuse_whole(const HipoSchema *own, const HipoSchema *held)
{
    for (guint c = 0; c < own->n_columns; c++)
        if (c == held->n_columns || !g_str_equal(own->columns[c].name, held->columns[c].name))
            return g_strdup_printf("the files differ in column %s of %s, so one HIPO file cannot "
                                   "hold them all; @only,%s keeps the columns that they share, "
                                   "and takes further banks after commas",
                                   own->columns[c].name, own->name, own->name);
    return NULL;
}

static void make_rule(HipoBankRule *rule, const HipoSchema *own, const HipoSchema *held,
                      gboolean is_narrow)
{
    rule->id = held->id;
    if (own->ambiguous && (is_narrow || !held->ambiguous)) {
        rule->refusal = g_strdup_printf("%s shares its group and item with another bank; name "
                                        "the other banks that you need in @only",
                                        own->name);
    } else if (!is_narrow) {
        rule->refusal = refuse_whole(own, held);
    } else {
        g_autofree guint *parts = dictionary_match_parts(held, own);
        rule->columns = g_new(guint, held->n_columns);
        for (; rule->n_columns < held->n_columns; rule->n_columns++)
            rule->columns[rule->n_columns] = parts[part_of_column(rule->n_columns)] - 1;
    }
}

static void rule_clear(gpointer pointer)
{
    g_free(((HipoBankRule *)pointer)->columns);
    g_free(((HipoBankRule *)pointer)->refusal);
}

/* Fills rules for the request's file. They point into the result. */
static GArray *make_rules(const FileRequest *request, HipoRules *rules)
{
    const Rewrite *rewrite = request->rewrite;
    const Dictionary *dictionary = request->file->dictionary;
    const HipoSlots *slots = hipo_dictionary_slots(dictionary->banks);
    GArray *banks =
        g_array_set_size(g_array_new(FALSE, TRUE, sizeof(HipoBankRule)), slots->count + 1);
    g_array_set_clear_func(banks, rule_clear);
    *rules = (HipoRules){rewrite->is_narrow, (HipoBankRule *)banks->data};
    gboolean differs = dictionary != rewrite->source;
    for (guint i = 0; i < hipo_dictionary_count(dictionary->banks); i++) {
        const HipoSchema *own = hipo_dictionary_at(dictionary->banks, i);
        const HipoSchema *held = g_hash_table_lookup(
            rewrite->held, dictionary_translate(dictionary, own, rewrite->source));
        HipoBankRule *rule =
            &rules->banks[hipo_slot_of(slots, HIPO_ID_GROUP(own->id), HIPO_ID_ITEM(own->id))];
        if (held && !rule->refusal)
            make_rule(rule, own, held, rewrite->is_narrow);
        differs = differs || (held && held->id != own->id);
    }
    rules->target = differs ? hipo_dictionary_slots(rewrite->banks) : NULL;
    return banks;
}

void rewriting_needs(const Task *task, HipoRecord *record, HipoNeeds *needs)
{
    if (task->events && task->events->len == 0)
        return;
    HipoRules rules;
    G_GNUC_UNUSED g_autoptr(GArray) banks = make_rules(task->request, &rules);
    hipo_copy_need(record, &rules, needs);
}

/* A schema that could not be parsed may be that of a bank which is asked for. */
static gboolean check_no_doubt(const FileRequest *request, const HipoRecord *record, GError **error)
{
    const Dictionary *dictionary = request->file->dictionary;
    if (!request->rewrite->is_narrow || hipo_record_hidden(record).unlisted == 0 ||
        hipo_dictionary_faults(dictionary->banks)->len == 0)
        return TRUE;
    GHashTableIter held;
    g_hash_table_iter_init(&held, request->rewrite->held);
    for (gpointer bank; g_hash_table_iter_next(&held, &bank, NULL);)
        if (!dictionary_translate(request->rewrite->source, bank, dictionary))
            return HIPO_LOSSY(error, "it may have rows of %s, whose schema cannot be read",
                              ((const HipoSchema *)bank)->name);
    return TRUE;
}

/* NULL without an error means that there is no space, and that nobody waits. */
static Block *write_events(const Extraction *extraction, const Task *task, const HipoCopy *copy,
                           GError **error)
{
    Rewrite *rewrite = task->request->rewrite;
    gsize starts = (copy->count + 1) * sizeof *copy->starts;
    guint32 length = (guint32)(sizeof(RewrittenEvents) + starts + copy->starts[copy->count]);
    guint before = g_atomic_int_get(&rewrite->block_size);
    g_atomic_int_set(&rewrite->block_size, MAX(length, before - before / 8));

    BlockKey key = rewrite_key(rewrite, &extraction->id, extraction->number);
    Block *block = cache_allocate(
        extraction->cache, &key, &(BlockShape){1, &(guint8){PART_DROPPABLE}, &length},
        RETAIN_TRANSIENT, task->is_awaited ? EVICT_OR_WAIT : EVICT_UNPINNED,
        task->is_awaited ? error : NULL);
    if (!block)
        return NULL;
    RewrittenEvents *events = (RewrittenEvents *)block_part(block, 0);
    *events = (RewrittenEvents){hipo_record_user_word(copy->record), .count = copy->count};
    guint8 *bytes = mempcpy(events->starts, copy->starts, starts);
    if (!hipo_copy_write(copy, extraction->decoder, extraction->scratch, bytes, error)) {
        cache_release(extraction->cache, block);
        return NULL;
    }
    if (hipo_record_layout(copy->record) != HIPO_LAYOUT_WHOLE)
        COUNTERS_ADD(extraction->counters, bytes_inflated, length);
    cache_publish(extraction->cache, block);
    return block;
}

static Block *copy_events(const Extraction *extraction, const Task *task, GError **error)
{
    g_autoptr(GArray) events =
        task->events ? g_array_ref(task->events) : event_list_of_all(task->slice.events);
    g_autofree guint32 *starts = g_new(guint32, events->len + 1);
    HipoRules rules;
    G_GNUC_UNUSED g_autoptr(GArray) banks = make_rules(task->request, &rules);
    HipoCopy copy = {extraction->record, &rules, (guint32 *)events->data, events->len, starts};
    if (!check_no_doubt(task->request, copy.record, error) || !hipo_copy_measure(&copy, error))
        return NULL;
    return write_events(extraction, task, &copy, error);
}

/* It is a block, since an error would also fail those who read columns of this record just now. */
static Block *write_refusal(const Extraction *extraction, const Rewrite *rewrite,
                            const char *message, GError **error)
{
    g_autoptr(GString) refusal = g_string_new_len(
        (const char *)&(RewrittenEvents){.is_refused = TRUE}, sizeof(RewrittenEvents));
    g_string_append(refusal, message);
    BlockKey key = rewrite_key(rewrite, &extraction->id, extraction->number);
    return cache_add_index(extraction->cache, &key, refusal->str, (guint32)refusal->len + 1,
                           PART_DROPPABLE, error);
}

Block *rewriting_answer(const Extraction *extraction, const Task *task, GError **error)
{
    const Rewrite *rewrite = task->request->rewrite;
    Block *block = rewrite_find(rewrite, extraction->cache, &extraction->id, extraction->number);
    g_autoptr(GError) fault = NULL;
    if (block || (block = copy_events(extraction, task, &fault)))
        return block;
    if (g_error_matches(fault, HIPO_ERROR, HIPO_ERROR_LOSSY))
        return write_refusal(extraction, rewrite, fault->message, error);
    if (fault)
        g_propagate_error(error, g_steal_pointer(&fault));
    return NULL;
}

gboolean rewriting_keep(const Extraction *extraction, const Task *task, GError **error)
{
    g_autoptr(GError) fault = NULL;
    Block *block = rewriting_answer(extraction, task, &fault);
    if (block)
        cache_release(extraction->cache, block);
    return !fault || hipo_error_pass_on(error, &fault);
}
