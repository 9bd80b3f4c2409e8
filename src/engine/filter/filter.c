/* Chains of filters, their keys, and a record's way through them. */
#include "engine/filter/filter.h"

#include "base/search.h"

Filter *filter_by_condition(Filter *parent, Condition *condition)
{
    Filter *filter = g_atomic_rc_box_new(Filter);
    *filter = (Filter){filter_ref(parent), condition_ref(condition)};
    return filter;
}

Filter *filter_by_picks(Filter *parent, Pick *picks, gsize n_picks, guint n_members,
                        Metadata *metadata)
{
    Filter *filter = g_atomic_rc_box_new(Filter);
    *filter = (Filter){.parent = filter_ref(parent),
                       .picks = picks,
                       .n_picks = n_picks,
                       .pick_ids = g_new0(Digest, n_members),
                       .metadata = metadata,
                       .size = n_picks * sizeof(Pick) + n_members * sizeof(Digest)};
    for (const Pick *pick = picks; pick < picks + n_picks; pick++)
        digest_add_number(&filter->pick_ids[pick->member],
                          (guint64)pick->record << 32 | pick->rank);
    metadata_charge(metadata, (gssize)filter->size);
    return filter;
}

Filter *filter_ref(Filter *filter)
{
    return filter ? g_atomic_rc_box_acquire(filter) : NULL;
}

static void filter_clear(gpointer pointer)
{
    Filter *filter = pointer;
    if (filter->condition) {
        condition_unref(filter->condition);
    } else {
        metadata_charge(filter->metadata, -(gssize)filter->size);
        g_free(filter->picks);
        g_free(filter->pick_ids);
    }
    filter_unref(filter->parent);
}

void filter_unref(Filter *filter)
{
    if (filter)
        g_atomic_rc_box_release_full(filter, filter_clear);
}

Digest filter_id(const Filter *filter, const File *file, guint32 member)
{
    Digest id = file->id;
    for (; filter; filter = filter->parent) {
        digest_add_text(&id, filter->condition ? "where" : "pick");
        if (filter->condition)
            condition_digest(filter->condition, member, &id);
        else
            digest_add(&id, &filter->pick_ids[member], sizeof id);
    }
    return id;
}

gboolean filter_check(const Filter *filter, const File *file, GError **error)
{
    for (; filter; filter = filter->parent) {
        if (filter->condition && !condition_check(filter->condition, file->dictionary, error)) {
            g_prefix_error(error, "%s: ", file->name);
            return FALSE;
        }
    }
    return TRUE;
}

static gboolean is_before(const void *left, const void *right)
{
    const Pick *a = left;
    const Pick *b = right;
    return a->member < b->member || (a->member == b->member && a->record < b->record);
}

static void apply_picks(const Filter *filter, const Filtering *filtering, GArray *events)
{
    Pick here = {filtering->member, filtering->record};
    guint kept = 0;
    for (gsize i =
             search_count_before(filter->picks, filter->n_picks, sizeof here, is_before, &here);
         i < filter->n_picks; i++) {
        const Pick *pick = &filter->picks[i];
        if (is_before(&here, pick) || pick->rank >= events->len)
            break;
        g_array_index(events, guint32, kept++) = event_list_at(events, pick->rank);
    }
    g_array_set_size(events, kept);
}

static BlockKey key_of(const Filter *filter, const Filtering *filtering)
{
    return (BlockKey){filter_id(filter, filtering->file, filtering->member), filtering->record,
                      CONTENT_EVENTS};
}

static GArray *recall(const Filter *filter, const Filtering *filtering)
{
    if (!filter)
        return event_list_of_all(file_record(filtering->file, filtering->record)->events);
    BlockKey key = key_of(filter, filtering);
    Block *block = cache_find(filtering->cache, &key, 0);
    if (!block)
        return NULL;
    GArray *events = event_list_unpack(block);
    cache_release(filtering->cache, block);
    return events;
}

/* From the parent's events to the filter's. */
static gboolean narrow(const Filter *filter, const Filtering *filtering, GArray *events,
                       GError **error)
{
    if (!filter->condition)
        apply_picks(filter, filtering, events);
    else if (events->len > 0 &&
             !(filtering->apply && filtering->apply(filtering->data, filter, events, error)))
        return FALSE;

    BlockKey key = key_of(filter, filtering);
    g_autoptr(GByteArray) bits =
        event_list_pack(events, file_record(filtering->file, filtering->record)->events);
    Block *block =
        cache_add_index(filtering->cache, &key, bits->data, bits->len, PART_TO_SAVE, error);
    if (block)
        cache_release(filtering->cache, block);
    return block != NULL;
}

GArray *filter_events(const Filter *filter, const Filtering *filtering, GError **error)
{
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    g_autoptr(GArray) events = NULL;
    for (; !(events = recall(filter, filtering)); filter = filter->parent)
        g_ptr_array_add(unknown, (gpointer)filter);
    for (guint i = unknown->len; i-- > 0;)
        if (!narrow(unknown->pdata[i], filtering, events, error))
            return NULL;
    return g_steal_pointer(&events);
}
