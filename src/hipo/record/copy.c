/* A whole copy of a whole record is its bytes. Any other is put together bank after bank, with a
 * cursor in each event. The same code measures, by moving the cursors alone. */
#include "hipo/record/copy.h"

#include "hipo/error.h"
#include "hipo/limits.h"
#include "hipo/record/convert.h"
#include "hipo/record/stream.h"
#include "hipo/record/whole.h"

typedef struct {
    const HipoCopy *copy;
    const HipoWhole *whole; /* one of these two is NULL */
    const HipoSplit *split;
    HipoWorkspace workspace;
    guint8 *out;      /* NULL while measuring */
    guint32 *cursors; /* for each event of the copy */
    guint32 *offsets; /* the rows of the bank at hand, in each event of the record */
} Copier;

/* Neighbouring columns of the bank at hand, in bytes of a row. */
typedef struct {
    const guint8 *base;
    const guint32 *positions; /* as in HipoPayloads */
    gsize row_width;
    gsize start;
    gsize width;
} Span;

static guint32 rows_in(const Copier *copier, guint32 event)
{
    return copier->offsets[event + 1] - copier->offsets[event];
}

static void put_span(const Copier *copier, Span span, gsize swapped_size)
{
    for (guint32 i = 0; i < copier->copy->count; i++) {
        guint32 event = copier->copy->events[i];
        gsize rows = rows_in(copier, event);
        if (rows == 0)
            continue;
        gsize at = span.positions ? span.positions[event] : copier->offsets[event] * span.row_width;
        guint8 *to = copier->out + copier->cursors[i];
        memcpy(to, span.base + at + rows * span.start, rows * span.width);
        if (swapped_size > 1)
            hipo_swap_values(to, rows * span.width, swapped_size);
        copier->cursors[i] += (guint32)(rows * span.width);
    }
}

/* Begins a node in each event that has rows, or that has the entry present if one is given. While
 * measuring, the cursors also step over the rows. */
static gboolean put_node_headers(const Copier *copier, HipoNode node, gsize row_width,
                                 const HipoEntry *entry, GError **error)
{
    for (guint32 i = 0; i < copier->copy->count; i++) {
        guint32 event = copier->copy->events[i];
        gsize length = rows_in(copier, event) * row_width;
        if (length == 0 && !(entry && hipo_entry_is_present(copier->split, entry, event)))
            continue;
        if (length > HIPO_NODE_LENGTH_MASK)
            return HIPO_LOSSY(error, "event %u has more than the 16 MiB that a node can hold",
                              event);
        guint64 header = hipo_node_header(node.id, node.type, length | node.format_length << 24);
        if (copier->out)
            memcpy(copier->out + copier->cursors[i], &header, sizeof header);
        copier->cursors[i] += HIPO_NODE_HEADER_BYTES + (copier->out ? 0 : length);
    }
    return TRUE;
}

/* Any width will do that divides each event's bytes, and is a multiple of the true one. */
static guint32 guess_row_width(const HipoSplit *split, const HipoEntry *entry)
{
    const guint8 *sizes = hipo_entry_sizes(split, entry);
    guint32 width = 0;
    for (gsize event = 0; event < split->record.header.events; event++) {
        for (guint32 rest = hipo_load32(sizes + event * sizeof rest); rest > 0;) {
            guint32 remainder = width % rest;
            width = rest;
            rest = remainder;
        }
    }
    return MAX(width, 1);
}

/* Makes it the bank at hand, and returns the width of its rows. */
static guint32 take_entry(const Copier *copier, const HipoEntry *entry)
{
    guint32 width = entry->slot ? entry->slot->width : 1;
    if (width == 1 && entry->n_columns > 1)
        width = guess_row_width(copier->split, entry);
    hipo_entry_offsets(copier->split, entry, hipo_divisor(width), copier->offsets);
    return width;
}

static gboolean put_stream(const Copier *copier, const HipoEntry *entry, guint n, GError **error)
{
    HipoStream stream = hipo_entry_stream(copier->split, entry, n);
    guint32 rows = MAX(copier->offsets[copier->split->record.header.events], 1);
    if (stream.inflated % rows != 0)
        return HIPO_DAMAGED(error, "its column %u does not divide into rows", n);
    Span span = {hipo_stream_load(copier->split, &stream, &copier->workspace, NULL, error),
                 .row_width = stream.inflated / rows, .width = stream.inflated / rows};
    if (span.base)
        put_span(copier, span, 0);
    return span.base != NULL;
}

static gboolean put_entries(const Copier *copier, GError **error)
{
    for (guint32 i = 0; i < copier->split->n_entries; i++) {
        const HipoEntry *entry = &copier->split->entries[i];
        HipoNode node = {entry->id, entry->type, .format_length = entry->format_length};
        gboolean ok = put_node_headers(copier, node, take_entry(copier, entry), entry, error);
        for (guint n = 0; ok && copier->out && n < hipo_entry_streams(entry); n++)
            ok = put_stream(copier, entry, n, error);
        if (!ok)
            return hipo_entry_blame(entry, error);
    }
    return TRUE;
}

/* From payloads that have all columns. Neighbours go together, unless they are to be swapped. */
static void put_columns(const Copier *copier, Span span, const HipoSchema *bank,
                        const HipoBankRule *rule)
{
    gboolean swaps = copier->copy->record->big_endian;
    for (guint c = 0; c < rule->n_columns;) {
        const HipoColumn *first = &bank->columns[rule->columns[c]];
        span.start = span.width = 0;
        for (const HipoColumn *before = bank->columns; before < first; before++)
            span.start += before->width;
        do
            span.width += bank->columns[rule->columns[c++]].width;
        while (!swaps && c < rule->n_columns && rule->columns[c] == rule->columns[c - 1] + 1);
        put_span(copier, span, swaps ? hipo_type_size(first->type) : 0);
    }
}

static gboolean put_rows(const Copier *copier, const HipoSchema *bank, const HipoBankRule *rule,
                         const HipoEntry *entry, GError **error)
{
    if (entry && entry->n_columns > 0) {
        for (guint c = 0; c < rule->n_columns; c++)
            if (!put_stream(copier, entry, rule->columns[c], error))
                return FALSE;
        return TRUE;
    }
    Span span = {.row_width = bank->row_width};
    if (entry) {
        HipoStream stream = hipo_entry_stream(copier->split, entry, 0);
        span.base = hipo_stream_load(copier->split, &stream, &copier->workspace, NULL, error);
    } else {
        g_assert(copier->whole); /* only a split record has entries */
        span.base = copier->whole->data;
        span.positions = copier->whole->positions;
    }
    if (span.base)
        put_columns(copier, span, bank, rule);
    return span.base != NULL;
}

static gboolean put_narrow_bank(const Copier *copier, guint32 slot, GError **error)
{
    HipoRecord *record = copier->copy->record;
    const HipoSchema *bank = record->slots->slots[slot].schema;
    const HipoBankRule *rule = &copier->copy->rules->banks[slot];
    if ((rule->n_columns == 0 && !rule->refusal) || hipo_record_rows(record, bank) == 0)
        return TRUE;
    if (rule->refusal)
        return HIPO_LOSSY(error, "%s", rule->refusal);

    const HipoEntry *entry =
        copier->split ? hipo_directory_find(copier->split, bank->id, HIPO_NODE_BANK) : NULL;
    if (entry)
        take_entry(copier, entry);
    else
        hipo_whole_locate(copier->whole, slot, copier->offsets);
    gsize width = 0;
    for (guint c = 0; c < rule->n_columns; c++)
        width += bank->columns[rule->columns[c]].width;
    if (put_node_headers(copier, (HipoNode){rule->id, HIPO_NODE_BANK}, width, NULL, error) &&
        (!copier->out || put_rows(copier, bank, rule, entry, error)))
        return TRUE;
    g_prefix_error(error, "bank %s: ", bank->name);
    return FALSE;
}

/* Opening has made links of the banks' headers. The copy gets the headers back. */
static void put_bytes(const Copier *copier)
{
    const HipoWhole *whole = copier->whole;
    const HipoCopy *copy = copier->copy;
    for (guint32 i = 0; i < copy->count; i++) {
        const guint32 *start = &whole->starts[copy->events[i]];
        if (copier->out)
            memcpy(copier->out + copy->starts[i], whole->data + start[0], start[1] - start[0]);
        copier->cursors[i] += start[1] - start[0] - HIPO_EVENT_HEADER_BYTES;
    }
    for (guint32 slot = 1; copier->out && slot <= whole->record.slots->count; slot++) {
        if (whole->chains[slot].rows == 0)
            continue;
        const HipoSlot *bank = &whole->record.slots->slots[slot];
        hipo_whole_locate(whole, slot, copier->offsets);
        for (guint32 i = 0; i < copy->count; i++) {
            guint32 event = copy->events[i];
            guint32 length = rows_in(copier, event) * bank->width;
            guint64 header = hipo_node_header(bank->schema->id, HIPO_NODE_BANK, length);
            if (length > 0)
                memcpy(copier->out + copy->starts[i] +
                           (whole->positions[event] - sizeof header - whole->starts[event]),
                       &header, sizeof header);
        }
    }
}

/* A split record stores the tag alone. */
static void put_event_header(const Copier *copier, guint32 i)
{
    const HipoCopy *copy = copier->copy;
    guint8 *header = copier->out + copy->starts[i];
    guint32 length = copy->starts[i + 1] - copy->starts[i];
    if (copier->split) {
        hipo_event_header(header, length,
                          hipo_load32(copier->split->tags + copy->events[i] * sizeof(guint32)));
        return;
    }
    const guint8 *own = copier->whole->data + copier->whole->starts[copy->events[i]];
    memcpy(header, own, HIPO_EVENT_LENGTH_AT);
    for (gsize at = HIPO_EVENT_LENGTH_AT; at < HIPO_EVENT_HEADER_BYTES; at += sizeof(guint32))
        hipo_store32(header + at, hipo_word32(own + at, copy->record->big_endian));
    if (copy->rules->is_narrow)
        hipo_store32(header + HIPO_EVENT_LENGTH_AT, length);
}

/* Leaves the cursors at the end of each event. */
static gboolean put_nodes(Copier *copier, GError **error)
{
    HipoRecord *record = copier->copy->record;
    g_autofree guint32 *offsets = g_new(guint32, record->header.events + 1);
    copier->offsets = offsets;
    if (record->ops == &hipo_split_ops)
        copier->split = (HipoSplit *)record;
    else
        copier->whole = (HipoWhole *)record;

    gboolean ok = TRUE;
    if (copier->copy->rules->is_narrow)
        for (guint32 slot = 1; ok && slot <= record->slots->count; slot++)
            ok = put_narrow_bank(copier, slot, error);
    else if (copier->split)
        ok = put_entries(copier, error);
    else
        put_bytes(copier);
    copier->offsets = NULL;
    return ok;
}

void hipo_copy_need(HipoRecord *record, const HipoRules *rules, HipoNeeds *needs)
{
    if (!rules->is_narrow || record->ops != &hipo_split_ops) {
        hipo_record_need_all(record, needs);
        return;
    }
    const HipoSplit *split = (HipoSplit *)record;
    for (const HipoEntry *entry = split->entries; entry < split->entries + split->n_entries;
         entry++) {
        const HipoBankRule *rule =
            &rules->banks[entry->slot ? entry->slot - record->slots->slots : 0];
        for (guint c = 0; c < rule->n_columns; c++) {
            HipoStream stream =
                hipo_entry_stream(split, entry, entry->n_columns > 0 ? rule->columns[c] : 0);
            hipo_stream_need(split, &stream, FALSE, needs);
        }
    }
}

gboolean hipo_copy_measure(const HipoCopy *copy, GError **error)
{
    memset(copy->starts, 0, ((gsize)copy->count + 1) * sizeof *copy->starts);
    if (!put_nodes(&(Copier){copy, .cursors = copy->starts + 1}, error))
        return FALSE;
    for (guint32 i = 0; i < copy->count; i++) {
        guint64 end = (guint64)copy->starts[i] + HIPO_EVENT_HEADER_BYTES + copy->starts[i + 1];
        if (HIPO_HEADER_BYTES + (i + 2) * sizeof(guint32) + end > HIPO_MAX_RECORD_BYTES)
            return HIPO_LOSSY(error, "as a whole record it would exceed the limit of %u bytes",
                              HIPO_MAX_RECORD_BYTES);
        copy->starts[i + 1] = (guint32)end;
    }
    return TRUE;
}

gboolean hipo_copy_write(const HipoCopy *copy, HipoDecoder *decoder, guint8 *scratch, guint8 *out,
                         GError **error)
{
    g_autofree guint32 *cursors = g_new(guint32, copy->count + 1);
    for (guint32 i = 0; i < copy->count; i++)
        cursors[i] = copy->starts[i] + HIPO_EVENT_HEADER_BYTES;
    Copier copier = {copy, .cursors = cursors};
    copier.workspace.decoder = decoder;
    copier.workspace.scratch = scratch;
    copier.out = out;
    if (!put_nodes(&copier, error))
        return FALSE;

    gboolean converts =
        !copy->rules->is_narrow && (copy->rules->target || copy->record->big_endian);
    for (guint32 i = 0; i < copy->count; i++) {
        put_event_header(&copier, i);
        if (converts &&
            !hipo_convert_event(copy->record, copy->rules, out + copy->starts[i], error))
            return FALSE;
    }
    return TRUE;
}
