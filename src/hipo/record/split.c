/* The split layouts: reading banks and composites through the directory. */
#include "hipo/error.h"
#include "hipo/record/stream.h"

static const HipoEntry *bank_entry(const HipoRecord *record, const HipoSchema *schema)
{
    return hipo_directory_find((const HipoSplit *)record, schema->id, HIPO_NODE_BANK);
}

static gboolean is_composite(const HipoEntry *entry, guint32 id)
{
    return entry->type == HIPO_NODE_COMPOSITE && entry->n_columns == 0 &&
           (id == HIPO_ANY_ID || id == entry->id);
}

static void split_count(HipoRecord *record, guint32 first, guint32 end, GArray *counts)
{
    const HipoSplit *split = (HipoSplit *)record;
    for (guint32 i = 0; i < split->n_entries; i++) {
        const HipoEntry *entry = &split->entries[i];
        if (!entry->slot)
            continue;
        HipoBankCount count = {entry->id, entry->rows, entry->events};
        if (end - first < record->header.events)
            count.rows = (guint32)hipo_entry_count(split, entry, first, end, &count.events);
        if (count.rows > 0)
            g_array_append_val(counts, count);
    }
}

static guint32 split_rows(HipoRecord *record, const HipoSchema *schema)
{
    const HipoEntry *entry = bank_entry(record, schema);
    return entry ? entry->rows : 0;
}

static void split_copy_tags(HipoRecord *record, guint8 *tags)
{
    memcpy(tags, ((HipoSplit *)record)->tags, record->header.events * sizeof(guint32));
}

/* With selected, column streams go to destinations of their own. Without, all go to the scratch. */
static void need_entry(const HipoSplit *split, const HipoEntry *entry, const guint8 *selected,
                       HipoNeeds *needs)
{
    gboolean by_column = selected && entry->n_columns > 0;
    HipoStream stream = {0};
    for (guint n = 0; n < hipo_entry_streams(entry); n++) {
        hipo_stream_step(split, entry, n, &stream);
        if (!by_column || selected[n])
            hipo_stream_need(split, &stream, by_column, needs);
    }
}

static void split_need_columns(HipoRecord *record, const HipoSchema *schema, const guint8 *selected,
                               HipoNeeds *needs)
{
    const HipoEntry *entry = bank_entry(record, schema);
    if (entry)
        need_entry((HipoSplit *)record, entry, selected, needs);
}

static void split_need_composites(HipoRecord *record, guint32 id, HipoNeeds *needs)
{
    const HipoSplit *split = (HipoSplit *)record;
    for (guint32 i = 0; i < split->n_entries; i++) {
        if (is_composite(&split->entries[i], id))
            need_entry(split, &split->entries[i], NULL, needs);
    }
}

static void split_need_all(HipoRecord *record, HipoNeeds *needs)
{
    const HipoSplit *split = (HipoSplit *)record;
    for (guint32 i = 0; i < split->n_entries; i++)
        need_entry(split, &split->entries[i], NULL, needs);
}

static const guint8 *load_opaque(const HipoSplit *split, const HipoEntry *entry,
                                 const HipoWorkspace *workspace, GError **error)
{
    HipoStream stream = hipo_entry_stream(split, entry, 0);
    const guint8 *bytes = hipo_stream_load(split, &stream, workspace, NULL, error);
    if (!bytes)
        hipo_entry_blame(entry, error);
    return bytes;
}

static gboolean load_columns(const HipoSplit *split, const HipoEntry *entry,
                             const HipoWorkspace *workspace, guint8 *const *columns, GError **error)
{
    HipoStream stream = {0};
    for (guint c = 0; c < entry->n_columns; c++) {
        hipo_stream_step(split, entry, c, &stream);
        if (columns && !columns[c])
            continue;
        if (!hipo_stream_load(split, &stream, workspace, columns ? columns[c] : NULL, error)) {
            if (entry->slot && !entry->slot->schema->ambiguous)
                g_prefix_error(error, "column %s: ", entry->slot->schema->columns[c].name);
            return hipo_entry_blame(entry, error);
        }
    }
    return TRUE;
}

static gboolean split_extract(HipoRecord *record, const HipoWorkspace *workspace,
                              const HipoSchema *schema, guint32 *offsets, guint8 *const *columns,
                              GError **error)
{
    const HipoSplit *split = (HipoSplit *)record;
    const HipoEntry *entry = bank_entry(record, schema);
    if (!entry) {
        memset(offsets, 0, ((gsize)record->header.events + 1) * sizeof *offsets);
        return TRUE;
    }
    hipo_entry_offsets(split, entry, entry->slot->divisor, offsets);
    if (!workspace)
        return TRUE;
    if (entry->n_columns > 0)
        return load_columns(split, entry, workspace, columns, error);

    HipoPayloads payloads = {load_opaque(split, entry, workspace, error), NULL, offsets,
                             record->header.events};
    if (!payloads.base)
        return FALSE;
    hipo_gather(&payloads, schema, columns);
    return TRUE;
}

static gboolean visit_entry(const HipoSplit *split, const HipoEntry *entry, const guint8 *payloads,
                            HipoNodeFunc visit, gpointer data, GError **error)
{
    const guint8 *sizes = hipo_entry_sizes(split, entry);
    HipoNode node = {entry->id, entry->type, 0, entry->format_length, 0, payloads};
    for (; node.event < split->record.header.events; node.event++) {
        node.length = hipo_load32(sizes + node.event * sizeof(guint32));
        if (node.length == 0)
            continue;
        if (!visit(&node, data, error))
            return FALSE;
        if (node.payload)
            node.payload += node.length;
    }
    return TRUE;
}

static gboolean split_visit_composites(HipoRecord *record, const HipoWorkspace *workspace,
                                       guint32 id, HipoNodeFunc visit, gpointer data,
                                       GError **error)
{
    const HipoSplit *split = (HipoSplit *)record;
    for (guint32 i = 0; i < split->n_entries; i++) {
        const HipoEntry *entry = &split->entries[i];
        if (!is_composite(entry, id))
            continue;
        const guint8 *payloads = workspace ? load_opaque(split, entry, workspace, error) : NULL;
        if ((workspace && !payloads) || !visit_entry(split, entry, payloads, visit, data, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean check_presence(const HipoSplit *split, const HipoEntry *entry, GError **error)
{
    const guint8 *sizes = hipo_entry_sizes(split, entry);
    for (guint32 event = 0; event < split->record.header.events; event++) {
        if (hipo_load32(sizes + event * sizeof(guint32)) > 0 &&
            !hipo_entry_is_present(split, entry, event))
            return HIPO_DAMAGED(error, "event %u has bytes of it, but marks it absent", event);
    }
    return TRUE;
}

static gboolean split_verify(HipoRecord *record, const HipoWorkspace *workspace, GError **error)
{
    const HipoSplit *split = (HipoSplit *)record;
    for (guint32 i = 0; i < split->n_entries; i++) {
        const HipoEntry *entry = &split->entries[i];
        if (!check_presence(split, entry, error))
            return hipo_entry_blame(entry, error);
        gboolean loaded = entry->n_columns > 0
                              ? load_columns(split, entry, workspace, NULL, error)
                              : load_opaque(split, entry, workspace, error) != NULL;
        if (!loaded)
            return FALSE;
    }
    return TRUE;
}

const HipoLayoutOps hipo_split_ops = {
    .size = sizeof(HipoSplit),
    .plan = hipo_directory_plan,
    .open = hipo_directory_open,
    .count = split_count,
    .rows = split_rows,
    .copy_tags = split_copy_tags,
    .extract = split_extract,
    .visit_composites = split_visit_composites,
    .need_columns = split_need_columns,
    .need_composites = split_need_composites,
    .need_all = split_need_all,
    .verify = split_verify,
};
