/* What record.c needs from a layout, and what the layouts share. */
#pragma once

#include "hipo/record/header.h"
#include "hipo/schema/slots.h"

#define HIPO_NODE_COMPOSITE 10
#define HIPO_NODE_BANK 11

typedef struct {
    guint32 id; /* without HIPO_ID_COMPOSITE */
    guint type;
    guint32 event;
    guint32 format_length;
    guint32 length;        /* with the format */
    const guint8 *payload; /* NULL if the streams were not to be loaded */
} HipoNode;

/* Returns FALSE, with an error, to end the visit. */
typedef gboolean (*HipoNodeFunc)(const HipoNode *node, gpointer data, GError **error);

#define HIPO_ANY_ID G_MAXUINT32

/* What inflating a stream takes. A NULL instead means that no stream is to be touched. */
typedef struct {
    HipoDecoder *decoder;
    guint8 *scratch;
} HipoWorkspace;

/* Those that record.h names have its contracts, but a schema here is always a bank's. */
typedef struct {
    gsize size; /* of the layout's own struct, which begins with a HipoRecord */
    /* Sets head_length and memory_size. */
    gboolean (*plan)(HipoRecord *record, GError **error);
    gboolean (*open)(HipoRecord *record, HipoDecoder *decoder, guint8 *memory, GError **error);
    void (*count)(HipoRecord *record, guint32 first, guint32 end, GArray *counts);
    guint32 (*rows)(HipoRecord *record, const HipoSchema *schema);
    void (*copy_tags)(HipoRecord *record, guint8 *tags);
    gboolean (*extract)(HipoRecord *record, const HipoWorkspace *workspace,
                        const HipoSchema *schema, guint32 *offsets, guint8 *const *columns,
                        GError **error);
    /* Visits the composites of one id, or of HIPO_ANY_ID, without repeats. Those of one id come in
     * the order of their events. */
    gboolean (*visit_composites)(HipoRecord *record, const HipoWorkspace *workspace, guint32 id,
                                 HipoNodeFunc visit, gpointer data, GError **error);

    /* These are NULL for a layout without streams. */
    void (*need_columns)(HipoRecord *record, const HipoSchema *schema, const guint8 *selected,
                         HipoNeeds *needs);
    void (*need_composites)(HipoRecord *record, guint32 id, HipoNeeds *needs);
    void (*need_all)(HipoRecord *record, HipoNeeds *needs);
    gboolean (*verify)(HipoRecord *record, const HipoWorkspace *workspace, GError **error);
} HipoLayoutOps;

extern const HipoLayoutOps hipo_whole_ops;
extern const HipoLayoutOps hipo_split_ops;

struct HipoRecord {
    const HipoLayoutOps *ops;
    guint8 *bytes;
    HipoHeader header;
    gboolean big_endian;
    const HipoSlots *slots;
    gsize head_length;
    gsize memory_size;
    HipoHidden hidden;
    const guint32 *wanted; /* see hipo_record_want() */
    guint32 n_wanted;
};

/* Rounds up to a cache line, for the parts of a record's memory. */
static inline gsize hipo_align(gsize size)
{
    return (size + 63) & ~(gsize)63;
}

gboolean hipo_any_destination(const HipoSchema *schema, guint8 *const *columns);
gboolean hipo_any_selected(const HipoSchema *schema, const guint8 *selected);

/* A bank's payloads, each column after column. HIPO_SLACK bytes may be read after any. */
typedef struct {
    const guint8 *base;
    const guint32 *positions; /* of each event's payload from base; NULL if they are back to back */
    const guint32 *offsets;   /* of each event's rows, and one more */
    guint32 events;
} HipoPayloads;

/* Joins each column's runs in its destination, if it has one. */
void hipo_gather(const HipoPayloads *payloads, const HipoSchema *schema, guint8 *const *columns);

/* Reverses the bytes of each value of this size. */
void hipo_swap_values(guint8 *values, gsize length, gsize size);

/* The same for each value in the destinations. */
void hipo_swap_columns(const HipoSchema *schema, guint32 rows, guint8 *const *columns);

/* hipo_record_rows() and hipo_record_extract() for a composite, in any layout. */
guint32 hipo_composite_rows(HipoRecord *record, const HipoSchema *schema);
gboolean hipo_composite_extract(HipoRecord *record, const HipoWorkspace *workspace,
                                const HipoSchema *schema, guint32 *offsets, guint8 *const *columns,
                                GError **error);
