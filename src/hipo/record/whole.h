/* The whole-record layout, whose events are inflated together.
 *
 * Finding an event's next node means waiting for the cache line of this one, so opening walks
 * HIPO_LANES events in lockstep and their waits overlap. It builds no table of nodes. Once a node
 * is known to be a bank, its header is spent, and becomes a link in that bank's chain:
 *
 *   bytes 0-3   HIPO_SPENT | the position of the previous node in its strand, or 0
 *   bytes 4-6   the payload's length, as before
 *   byte  7     the event's lane
 *
 * Following a chain waits for a cache line at each link too, so a chain has HIPO_STRANDS strands,
 * among which the lanes are dealt, and extraction follows them in lockstep.
 *
 * HIPO_SPENT lies in the type byte, so a plain walk still finds all other nodes. Their headers are
 * left little-endian, whatever the file is. */
#pragma once

#include <string.h>

#include "hipo/record/layout.h"

#define HIPO_LANES 16
#define HIPO_STRANDS 8
#define HIPO_SPENT 0x80000000U

#define HIPO_EVENT_HEADER_BYTES 16
#define HIPO_EVENT_LENGTH_AT 4
#define HIPO_EVENT_TAG_AT 8
#define HIPO_NODE_HEADER_BYTES 8
#define HIPO_NODE_LENGTH_MASK 0xffffffU

/* The header of a node, as it lies in memory. word has the length of its payload. */
static inline guint64 hipo_node_header(guint32 id, guint type, guint64 word)
{
    return HIPO_ID_GROUP(id) | HIPO_ID_ITEM(id) << 16 | (guint64)type << 24 | word << 32;
}

/* Writes the header of an event without a mask. Its length includes the header. */
static inline void hipo_event_header(guint8 *header, guint32 length, guint32 tag)
{
    guint32 words[] = {0, length, tag, 0};
    memcpy(words, "EVNT", sizeof *words);
    memcpy(header, words, sizeof words);
}

/* Which of the events now in lockstep have shown a node of some id. */
typedef struct {
    guint32 stamp; /* the first of the events that lanes speaks of */
    guint32 lanes;
} HipoSeen;

typedef struct {
    HipoDivisor divisor; /* the slot's, copied to save the walk a cache line */
    HipoSeen seen;
    guint32 rows;
    guint32 events;
    guint32 last[HIPO_STRANDS]; /* the position of the last node that has rows, or 0 */
    guint32 padding;            /* to one cache line */
} HipoChain;

typedef struct {
    HipoRecord record;
    guint8 *data;       /* the inflated bytes, from which all positions count */
    guint32 *starts;    /* of each event, and the end of the last */
    guint32 *positions; /* for extraction: a payload for each event */
    HipoChain *chains;  /* for each slot */
    gboolean has_composites;
} HipoWhole;

/* Checks every event and node, and makes the chains. */
gboolean hipo_whole_walk(HipoWhole *whole, GError **error);

/* Fills positions, and writes events + 1 row offsets, for the bank of this slot. */
void hipo_whole_locate(const HipoWhole *whole, guint32 slot, guint32 *offsets);

/* Visits, in file order, the nodes of an open whole record that are not spent. */
gboolean hipo_whole_visit(HipoRecord *record, HipoNodeFunc visit, gpointer data, GError **error);
