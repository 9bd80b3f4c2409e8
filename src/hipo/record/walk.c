/* The walk over all nodes of a whole record. whole.h has its design. */
#include "hipo/bytes.h"
#include "hipo/error.h"
#include "hipo/limits.h"
#include "hipo/record/whole.h"

#define MAX_EVENT_PADDING 7

typedef struct {
    guint32 at; /* the next node */
    guint32 end;
    guint32 lane;
} Cursor;

typedef struct {
    HipoWhole *whole;
    GHashTable *composites; /* HipoSeen by id; made for the first composite */
    guint32 first;          /* the event in lane 0 */
} Walk;

/* Notes that the lane has shown this id, and tells whether it had before. */
static inline gboolean is_repeat(HipoSeen *seen, guint32 first, guint32 lane)
{
    guint32 before = seen->lanes & -(guint32)(seen->stamp == first);
    *seen = (HipoSeen){first, before | 1U << lane};
    return (before >> lane & 1) != 0;
}

static gboolean refuse_event(const Walk *walk, guint32 event, guint32 own, guint32 indexed,
                             GError **error)
{
    /* HIPO 3 has no schemas that a dictionary here would hold. */
    if (own == 0 && event == 0 && walk->whole->record.slots->count == 0) {
        hipo_error_set_hipo3(error, "its events give their length as 0");
        return FALSE;
    }
    return HIPO_DAMAGED(error, "event %u gives its length as %u bytes, but the index gives %u",
                        event, own, indexed);
}

static gboolean refuse_bank(const Walk *walk, guint32 lane, guint32 slot, guint32 word,
                            GError **error)
{
    const HipoSlot *bank = &walk->whole->record.slots->slots[slot];
    if (word > HIPO_NODE_LENGTH_MASK)
        return HIPO_DAMAGED(error, "event %u: bank %s claims %u bytes, more than a node can hold",
                            walk->first + lane, bank->schema->name, word);
    return HIPO_DAMAGED(error,
                        "event %u: bank %s has %u bytes, which is no multiple of its row of %u",
                        walk->first + lane, bank->schema->name, word, bank->width);
}

static gboolean note_composite(Walk *walk, const guint8 *node, guint32 lane, GError **error)
{
    if (!walk->composites)
        walk->composites = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    gpointer key = GUINT_TO_POINTER(hipo_load32(node));
    HipoSeen *seen = g_hash_table_lookup(walk->composites, key);
    if (!seen) {
        if (g_hash_table_size(walk->composites) == HIPO_MAX_BANKS)
            return HIPO_DAMAGED(error, "it has more than the limit of %u composites",
                                HIPO_MAX_BANKS);
        seen = g_new0(HipoSeen, 1);
        g_hash_table_insert(walk->composites, key, seen);
    }
    walk->whole->record.hidden.repeats += (guint64)is_repeat(seen, walk->first, lane);
    return TRUE;
}

/* Sets a cursor on each event that has nodes. Returns how many, or -1. */
static int start_lanes(const Walk *walk, Cursor *cursors, GError **error)
{
    HipoWhole *whole = walk->whole;
    guint32 events = whole->record.header.events;
    int active = 0;
    for (guint32 lane = 0; lane < MIN(HIPO_LANES, events - walk->first); lane++) {
        guint32 event = walk->first + lane;
        guint32 start = whole->starts[event];
        guint32 indexed = whole->starts[event + 1] - start;
        guint32 own =
            hipo_word32(whole->data + start + HIPO_EVENT_LENGTH_AT, whole->record.big_endian);
        __builtin_prefetch(whole->data + whole->starts[MIN(event + HIPO_LANES, events)], 1);
        if (own < HIPO_EVENT_HEADER_BYTES || own > indexed || indexed - own > MAX_EVENT_PADDING) {
            refuse_event(walk, event, own, indexed, error);
            return -1;
        }
        cursors[active] = (Cursor){start + HIPO_EVENT_HEADER_BYTES, start + own, lane};
        active += own > HIPO_EVENT_HEADER_BYTES;
    }
    return active;
}

static void swap_node_header(guint8 *node)
{
    guint16 group = __builtin_bswap16(hipo_load16(node));
    memcpy(node, &group, sizeof group);
    hipo_store32(node + 4, hipo_word32(node + 4, TRUE));
}

/* Counts a node that fits its event, and links it if it is a bank with rows. */
static inline gboolean take_node(Walk *walk, const HipoSlots *slots, HipoChain *chains,
                                 guint8 *node, Cursor cursor, GError **error)
{
    guint32 word = hipo_load32(node + 4);
    guint32 slot = node[3] == HIPO_NODE_BANK ? hipo_slot_of(slots, hipo_load16(node), node[2]) : 0;
    if (G_UNLIKELY(slot == 0)) {
        if (node[3] == HIPO_NODE_COMPOSITE)
            return note_composite(walk, node, cursor.lane, error);
        walk->whole->record.hidden.unlisted++;
        return TRUE;
    }

    HipoChain *chain = &chains[slot];
    if (G_UNLIKELY(is_repeat(&chain->seen, walk->first, cursor.lane))) {
        walk->whole->record.hidden.repeats++;
        return TRUE;
    }
    guint32 rows = hipo_divide(chain->divisor, word);
    if (G_UNLIKELY(rows > chain->divisor.largest || word > HIPO_NODE_LENGTH_MASK))
        return refuse_bank(walk, cursor.lane, slot, word, error);
    if (G_LIKELY(rows > 0)) {
        guint32 previous = chain->last[cursor.lane % HIPO_STRANDS];
        chain->last[cursor.lane % HIPO_STRANDS] = cursor.at;
        chain->rows += rows;
        chain->events++;
        hipo_store32(node, HIPO_SPENT | previous);
        node[7] = (guint8)cursor.lane;
    }
    return TRUE;
}

static gboolean walk_lanes(Walk *walk, GError **error)
{
    /* Copies, because the compiler must assume that a store to a node changes the originals. */
    guint8 *const data = walk->whole->data;
    HipoChain *const chains = walk->whole->chains;
    const HipoSlots slots = *walk->whole->record.slots;
    const gboolean big_endian = walk->whole->record.big_endian;

    Cursor cursors[HIPO_LANES];
    int active = start_lanes(walk, cursors, error);
    while (active > 0) {
        int kept = 0;
        for (int i = 0; i < active; i++) {
            Cursor cursor = cursors[i];
            guint8 *node = data + cursor.at;
            guint32 length = hipo_word32(node + 4, big_endian) & HIPO_NODE_LENGTH_MASK;
            guint32 next = cursor.at + HIPO_NODE_HEADER_BYTES + length;
            if (G_UNLIKELY(next > cursor.end))
                return HIPO_DAMAGED(error, "event %u: a node runs %u bytes past the event's end",
                                    walk->first + cursor.lane, next - cursor.end);
            /* A header can lie across two cache lines. */
            __builtin_prefetch(data + next, 1);
            __builtin_prefetch(data + next + HIPO_NODE_HEADER_BYTES - 1, 1);
            if (G_UNLIKELY(big_endian))
                swap_node_header(node);
            if (!take_node(walk, &slots, chains, node, cursor, error))
                return FALSE;
            cursors[kept] = (Cursor){next, cursor.end, cursor.lane};
            kept += next < cursor.end;
        }
        active = kept;
    }
    return active == 0;
}

gboolean hipo_whole_walk(HipoWhole *whole, GError **error)
{
    const HipoSlots *slots = whole->record.slots;
    for (guint32 slot = 0; slot <= slots->count; slot++)
        whole->chains[slot] = (HipoChain){.divisor = slots->slots[slot].divisor};

    Walk walk = {.whole = whole};
    gboolean sound = TRUE;
    for (; sound && walk.first < whole->record.header.events; walk.first += HIPO_LANES)
        sound = walk_lanes(&walk, error);
    whole->has_composites = walk.composites != NULL;
    g_clear_pointer(&walk.composites, g_hash_table_unref);
    return sound;
}

gboolean hipo_whole_visit(HipoRecord *record, HipoNodeFunc visit, gpointer data, GError **error)
{
    const HipoWhole *whole = (HipoWhole *)record;
    for (guint32 event = 0; event < record->header.events; event++) {
        const guint8 *start = whole->data + whole->starts[event];
        const guint8 *end = start + hipo_word32(start + HIPO_EVENT_LENGTH_AT, record->big_endian);
        for (const guint8 *at = start + HIPO_EVENT_HEADER_BYTES; at < end;) {
            HipoNode node = {
                .id = HIPO_ID(hipo_load16(at), at[2]),
                .type = at[3],
                .event = event,
                .format_length = at[7],
                .length = hipo_load32(at + 4) & HIPO_NODE_LENGTH_MASK,
                .payload = at + HIPO_NODE_HEADER_BYTES,
            };
            if (!(hipo_load32(at) & HIPO_SPENT) && !visit(&node, data, error))
                return FALSE;
            at = node.payload + node.length;
        }
    }
    return TRUE;
}
