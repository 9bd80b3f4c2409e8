/* Numbering the events of a list of slices, and summing it up. */
#include "engine/scan/slices.h"

#include "base/search.h"

#define LIST_OVERHEAD (1024 + sizeof(Starts))
#define EXCERPT_SLICES 2

static void clear_member(gpointer pointer)
{
    Member *member = pointer;
    g_clear_pointer(&member->file, file_unref);
    g_free(member->fault);
    g_free(member->name);
    g_free(member->path);
}

GArray *members_new(void)
{
    GArray *members = g_array_new(FALSE, TRUE, sizeof(Member));
    g_array_set_clear_func(members, clear_member);
    return members;
}

static void clear_file(gpointer pointer)
{
    const DatasetFile *file = pointer;
    if (file->dropped)
        g_array_unref((GArray *)file->dropped);
}

static GArray *files_new(guint count)
{
    GArray *files = g_array_sized_new(FALSE, FALSE, sizeof(DatasetFile), count);
    g_array_set_clear_func(files, clear_file);
    return files;
}

static int by_tag(gconstpointer a, gconstpointer b)
{
    gint64 left = ((const DatasetTagCount *)a)->tag;
    gint64 right = ((const DatasetTagCount *)b)->tag;
    return (left > right) - (left < right);
}

static GArray *count_tags(const SliceList *list)
{
    GArray *tags = g_array_new(FALSE, FALSE, sizeof(DatasetTagCount));
    g_autoptr(GHashTable) indexes = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (gsize i = 0; i < list->n_slices; i++) {
        const gint64 *tag = &slices_record(list, i)->tag;
        guint32 events = list->slices[i].end - list->slices[i].first;
        if (events == 0)
            continue;
        if (!g_hash_table_contains(indexes, tag)) {
            g_hash_table_insert(indexes, (gpointer)tag, GUINT_TO_POINTER(tags->len));
            g_array_append_vals(tags, &(DatasetTagCount){.tag = *tag}, 1);
        }
        guint index = GPOINTER_TO_UINT(g_hash_table_lookup(indexes, tag));
        g_array_index(tags, DatasetTagCount, index).events += events;
    }
    g_array_sort(tags, by_tag);
    return tags;
}

static gsize measure(gsize n_slices, guint n_files)
{
    return LIST_OVERHEAD + n_slices * (sizeof(Slice) + sizeof(guint64)) +
           n_files * sizeof(DatasetFile);
}

/* Takes over slices and files, whose events are still 0. */
static SliceList *list_new(const SliceList *like, GArray *slices, GArray *files)
{
    SliceList *list = g_new(SliceList, 1);
    *list = (SliceList){.metadata = like->metadata,
                        .owner = like->owner,
                        .path = like->path,
                        .location = like->location,
                        .members = like->members,
                        .filter = filter_ref(like->filter),
                        .n_slices = slices->len,
                        .first_events = g_new0(guint64, slices->len + 1),
                        .summary = like->summary,
                        .size = measure(slices->len, files->len)};
    list->slices = g_renew(Slice, g_array_free(slices, FALSE), list->n_slices + 1);
    for (gsize i = 0; i < list->n_slices; i++) {
        const Slice *slice = &list->slices[i];
        list->first_events[i + 1] = list->first_events[i] + (slice->end - slice->first);
        list->source_bytes += slices_record(list, i)->length;
        g_array_index(files, DatasetFile, slice->member).events += slice->end - slice->first;
    }
    list->summary.events = list->first_events[list->n_slices];
    list->summary.records = list->n_slices;
    list->summary.files = files;
    list->summary.tags = count_tags(list);
    metadata_charge(list->metadata, (gssize)list->size);
    return list;
}

static DatasetFile describe(const Member *member)
{
    DatasetFile file = {.path = member->path, .name = member->name};
    if (member->file) {
        file.outline = member->file->outline;
        file.schema_faults = hipo_dictionary_faults(member->file->dictionary->banks);
        file.complete = file.outline->closed && !file.outline->cut;
    }
    return file;
}

static guint32 record_count(const GArray *members, guint index)
{
    const File *file = g_array_index(members, Member, index).file;
    return file ? file->outline->records->len : 0;
}

SliceList *slices_of_members(SliceList like, GError **error)
{
    const GArray *members = like.members;
    like.summary.complete = TRUE;
    gsize n_slices = 0;
    for (guint m = 0; m < members->len; m++)
        n_slices += record_count(members, m);
    if (!metadata_can_open(like.metadata, measure(n_slices, members->len), error)) {
        g_prefix_error(error, "%s: ", like.location);
        return NULL;
    }

    GArray *slices = g_array_sized_new(FALSE, FALSE, sizeof(Slice), n_slices);
    GArray *files = files_new(members->len);
    for (guint m = 0; m < members->len; m++) {
        const Member *member = &g_array_index(members, Member, m);
        DatasetFile file = describe(member);
        g_array_append_val(files, file);
        like.summary.complete &= file.complete;
        for (guint32 r = 0; r < record_count(members, m); r++) {
            guint32 events = file_record(member->file, r)->events;
            g_array_append_vals(slices, &(Slice){m, r, 0, events, events}, 1);
        }
    }
    return list_new(&like, slices, files);
}

SliceList *slices_replace(const SliceList *parent, GArray *slices)
{
    GArray *files = files_new(parent->members->len);
    for (guint m = 0; m < parent->members->len; m++) {
        DatasetFile file = g_array_index(parent->summary.files, DatasetFile, m);
        file.events = 0;
        if (file.dropped)
            g_array_ref((GArray *)file.dropped);
        g_array_append_val(files, file);
    }
    return list_new(parent, slices, files);
}

SliceList *slices_derive(const SliceList *parent, GArray *slices, GError **error)
{
    if (metadata_can_afford(parent->metadata, measure(slices->len, parent->members->len), error))
        return slices_replace(parent, slices);
    g_prefix_error(error, "%s: ", parent->location);
    g_array_unref(slices);
    return NULL;
}

void slices_free(SliceList *list)
{
    metadata_charge(list->metadata, -(gssize)list->size);
    g_array_unref((GArray *)list->summary.tags);
    g_array_unref((GArray *)list->summary.files);
    filter_unref(list->filter);
    g_free(list->first_events);
    g_free(list->slices);
    g_free(list);
}

static GArray *choose_range(const SliceList *parent, guint64 first, guint64 end)
{
    GArray *slices = g_array_new(FALSE, FALSE, sizeof(Slice));
    const guint64 *starts = parent->first_events;
    end = MIN(end, parent->summary.events);
    for (gsize i = search_part(starts, parent->n_slices, first); first < end && starts[i] < end;
         i++) {
        Slice slice = parent->slices[i];
        slice.end = slice.first + (guint32)(MIN(end, starts[i + 1]) - starts[i]);
        slice.first += (guint32)(MAX(first, starts[i]) - starts[i]);
        g_array_append_val(slices, slice);
    }
    return slices;
}

static GArray *choose_tag(const SliceList *parent, gint64 tag)
{
    GArray *slices = g_array_new(FALSE, FALSE, sizeof(Slice));
    for (gsize i = 0; i < parent->n_slices; i++)
        if (slices_record(parent, i)->tag == tag)
            g_array_append_val(slices, parent->slices[i]);
    return slices;
}

static gboolean is_before(const void *element, const void *key)
{
    const Slice *slice = element;
    const Slice *other = key;
    return slice->member != other->member ? slice->member < other->member
                                          : slice->record < other->record;
}

gsize slices_find(const SliceList *list, guint32 member, guint32 record)
{
    return search_count_before(list->slices, list->n_slices, sizeof(Slice), is_before,
                               &(Slice){member, record});
}

static GArray *choose_span(const SliceList *parent, Span span)
{
    gsize first = slices_find(parent, span.member, span.first);
    gsize end = slices_find(parent, span.member, span.end);
    return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(Slice)), parent->slices + first,
                               end - first);
}

SliceList *slices_choose(const SliceList *parent, const Choice *choice, GError **error)
{
    if (choice->kind == CHOICE_TAG)
        return slices_derive(parent, choose_tag(parent, choice->tag), error);
    if (choice->kind == CHOICE_SPAN)
        return slices_derive(parent, choose_span(parent, choice->span), error);
    return slices_derive(parent, choose_range(parent, choice->first, choice->end), error);
}

gboolean slices_are_excerpt(const SliceList *list)
{
    for (gsize i = 0; list->n_slices <= EXCERPT_SLICES && i < list->n_slices; i++)
        if (list->slices[i].end - list->slices[i].first < slices_record(list, i)->events)
            return TRUE;
    return FALSE;
}
