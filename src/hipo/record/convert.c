/* Changes the nodes of one event where they lie. No length changes. */
#include "hipo/record/convert.h"

#include "hipo/bytes.h"
#include "hipo/error.h"
#include "hipo/record/whole.h"

#define ADVICE "; name the banks that you need in @only, which leaves such nodes out"

/* The size of a value in a plain node of each type; 0 where the type is unknown. */
static const guint8 plain_sizes[] = {[1] = 1, [2] = 2, [3] = 4, [4] = 4, [5] = 8, [6] = 1, [8] = 8};

/* A bank's rows lie column after column. */
static gboolean swap_rows(const HipoSchema *bank, guint8 *bytes, gsize length)
{
    if (bank->ambiguous || length % bank->row_width != 0)
        return FALSE;
    for (guint c = 0; c < bank->n_columns; c++) {
        gsize size = length / bank->row_width * bank->columns[c].width;
        hipo_swap_values(bytes, size, hipo_type_size(bank->columns[c].type));
        bytes += size;
    }
    return TRUE;
}

static gboolean swap_composite(guint8 *payload, gsize length, gsize format_length)
{
    g_autofree char *format = g_strndup((const char *)payload, MIN(format_length, length));
    g_autofree HipoSchema *schema = hipo_composite_schema(0, format);
    if (!schema || format_length > length || (length - format_length) % schema->row_width != 0)
        return FALSE;
    for (gsize at = format_length; at < length; at += schema->row_width)
        swap_rows(schema, payload + at, schema->row_width);
    return TRUE;
}

/* FALSE if it is not known where its values lie. bank may be NULL. */
static gboolean swap_node(guint8 *node, gsize length, const HipoSchema *bank)
{
    guint8 *payload = node + HIPO_NODE_HEADER_BYTES;
    if (bank)
        return swap_rows(bank, payload, length);
    if (node[3] == HIPO_NODE_COMPOSITE)
        return swap_composite(payload, length, node[7]);
    gsize size = node[3] < G_N_ELEMENTS(plain_sizes) ? plain_sizes[node[3]] : 0;
    if (size == 0 || length % size != 0)
        return FALSE;
    hipo_swap_values(payload, length, size);
    return TRUE;
}

static gboolean convert_node(const HipoRecord *record, const HipoRules *rules, guint8 *node,
                             guint32 length, GError **error)
{
    guint group = hipo_load16(node);
    guint item = node[2];
    guint32 slot = hipo_slot_of(record->slots, group, item);
    const HipoSchema *bank = node[3] == HIPO_NODE_BANK ? record->slots->slots[slot].schema : NULL;
    const HipoBankRule *rule = &rules->banks[slot];
    if (bank && rule->refusal && length > 0)
        return HIPO_LOSSY(error, "%s", rule->refusal);
    if (record->big_endian && length > 0 && !swap_node(node, length, bank))
        return HIPO_LOSSY(
            error, "node (%u,%u) is big-endian, and nothing says where its values lie" ADVICE,
            group, item);

    /* Readers find a bank by its group and item, whatever the node's type. */
    if (bank) {
        guint64 header = hipo_node_header(rule->id, HIPO_NODE_BANK, hipo_load32(node + 4));
        memcpy(node, &header, sizeof header);
        return TRUE;
    }
    guint32 taken = rules->target ? hipo_slot_of(rules->target, group, item) : 0;
    return taken == 0 || (slot && rule->id == HIPO_ID(group, item)) ||
           HIPO_LOSSY(error, "node (%u,%u) is no bank in this file, but would be read as %s" ADVICE,
                      group, item, rules->target->slots[taken].schema->name);
}

gboolean hipo_convert_event(const HipoRecord *record, const HipoRules *rules, guint8 *event,
                            GError **error)
{
    const guint8 *end = event + hipo_load32(event + HIPO_EVENT_LENGTH_AT);
    for (guint8 *node = event + HIPO_EVENT_HEADER_BYTES; node < end;) {
        guint32 length = hipo_load32(node + 4) & HIPO_NODE_LENGTH_MASK;
        if (!convert_node(record, rules, node, length, error))
            return FALSE;
        node += HIPO_NODE_HEADER_BYTES + length;
    }
    return TRUE;
}
