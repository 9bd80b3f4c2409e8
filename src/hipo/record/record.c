/* One data record: checks its header, and hands each call to its layout. */
#include "hipo/error.h"
#include "hipo/record/layout.h"

static gboolean check_against_info(const HipoHeader *header, const HipoRecordInfo *info,
                                   GError **error)
{
    if (header->length != info->length)
        return HIPO_DAMAGED(error, "its header says %u bytes, but the trailer says %u",
                            header->length, info->length);
    if (header->events != info->events)
        return HIPO_DAMAGED(error, "its header says %u events, but the trailer says %u",
                            header->events, info->events);
    if (header->tag != info->tag)
        return HIPO_DAMAGED(error,
                            "its header says tag %" G_GINT64_FORMAT
                            ", but the trailer says %" G_GINT64_FORMAT,
                            header->tag, info->tag);
    return TRUE;
}

HipoRecord *hipo_record_new(guint8 *bytes, const HipoRecordInfo *info, gboolean big_endian,
                            const HipoDictionary *dictionary, GError **error)
{
    HipoHeader header;
    if (!hipo_check_record_limits(info->length, info->events, error) ||
        !hipo_header_parse(bytes, big_endian, &header, error) ||
        !check_against_info(&header, info, error) ||
        !hipo_header_check_contents(&header, big_endian, error))
        return NULL;

    /* Without events there is nothing to lay out, and writers differ in what they store. */
    gboolean is_split = header.layout != HIPO_LAYOUT_WHOLE && header.events > 0;
    const HipoLayoutOps *ops = is_split ? &hipo_split_ops : &hipo_whole_ops;
    g_autoptr(HipoRecord) record = g_malloc0(ops->size);
    record->ops = ops;
    record->bytes = bytes;
    record->header = header;
    record->big_endian = big_endian;
    record->slots = hipo_dictionary_slots(dictionary);
    return ops->plan(record, error) ? g_steal_pointer(&record) : NULL;
}

void hipo_record_free(HipoRecord *record)
{
    g_free(record);
}

HipoLayout hipo_record_layout(const HipoRecord *record)
{
    return record->header.layout;
}

gint64 hipo_record_user_word(const HipoRecord *record)
{
    return record->header.user_word;
}

guint64 hipo_record_data_length(const HipoRecord *record)
{
    return record->header.data_length;
}

gsize hipo_record_head_length(const HipoRecord *record)
{
    return record->head_length;
}

gsize hipo_record_memory_size(const HipoRecord *record)
{
    return record->memory_size;
}

gboolean hipo_record_open(HipoRecord *record, HipoDecoder *decoder, guint8 *memory, GError **error)
{
    return record->ops->open(record, decoder, memory, error);
}

void hipo_record_count(HipoRecord *record, guint32 first, guint32 end, GArray *counts)
{
    end = MIN(end, record->header.events);
    if (first < end)
        record->ops->count(record, first, end, counts);
}

HipoHidden hipo_record_hidden(const HipoRecord *record)
{
    return record->hidden;
}

guint32 hipo_record_rows(HipoRecord *record, const HipoSchema *schema)
{
    if (schema->id == HIPO_ID_EVENTS)
        return record->header.events;
    if (schema->id & HIPO_ID_COMPOSITE)
        return hipo_composite_rows(record, schema);
    return record->ops->rows(record, schema);
}

gboolean hipo_any_destination(const HipoSchema *schema, guint8 *const *columns)
{
    for (guint c = 0; c < schema->n_columns; c++) {
        if (columns[c])
            return TRUE;
    }
    return FALSE;
}

gboolean hipo_any_selected(const HipoSchema *schema, const guint8 *selected)
{
    for (guint c = 0; c < schema->n_columns; c++) {
        if (selected[c])
            return TRUE;
    }
    return FALSE;
}

void hipo_record_need_columns(HipoRecord *record, const HipoSchema *schema, const guint8 *selected,
                              HipoNeeds *needs)
{
    if (!record->ops->need_columns || schema->id == HIPO_ID_EVENTS ||
        !hipo_any_selected(schema, selected))
        return;
    if (schema->id & HIPO_ID_COMPOSITE)
        record->ops->need_composites(record, schema->id & ~HIPO_ID_COMPOSITE, needs);
    else
        record->ops->need_columns(record, schema, selected, needs);
}

void hipo_record_need_composites(HipoRecord *record, HipoNeeds *needs)
{
    if (record->ops->need_composites)
        record->ops->need_composites(record, HIPO_ANY_ID, needs);
}

void hipo_record_need_all(HipoRecord *record, HipoNeeds *needs)
{
    if (record->ops->need_all)
        record->ops->need_all(record, needs);
}

static void extract_events(HipoRecord *record, guint32 *offsets, guint8 *tags)
{
    for (guint32 event = 0; event <= record->header.events; event++)
        offsets[event] = event;
    if (tags)
        record->ops->copy_tags(record, tags);
}

gboolean hipo_record_extract(HipoRecord *record, HipoDecoder *decoder, guint8 *scratch,
                             const HipoSchema *schema, guint32 *offsets, guint8 *const *columns,
                             GError **error)
{
    if (schema->id == HIPO_ID_EVENTS) {
        extract_events(record, offsets, columns[HIPO_EVENTS_TAG]);
        return TRUE;
    }
    HipoWorkspace workspace = {decoder, scratch};
    const HipoWorkspace *streams = hipo_any_destination(schema, columns) ? &workspace : NULL;
    gboolean done = schema->id & HIPO_ID_COMPOSITE
                        ? hipo_composite_extract(record, streams, schema, offsets, columns, error)
                        : record->ops->extract(record, streams, schema, offsets, columns, error);
    if (done && record->big_endian)
        hipo_swap_columns(schema, offsets[record->header.events], columns);
    return done;
}

void hipo_record_want(HipoRecord *record, const guint32 *events, guint32 count)
{
    record->wanted = events;
    record->n_wanted = count;
}

gboolean hipo_record_verify(HipoRecord *record, HipoDecoder *decoder, guint8 *scratch,
                            GError **error)
{
    HipoWorkspace workspace = {decoder, scratch};
    return !record->ops->verify || record->ops->verify(record, &workspace, error);
}
