/* Whole events out of an open record of any layout, as a little-endian whole record holds them.
 *
 * A whole copy has every byte of an event that the record stores. A narrow one has the event's
 * header, and the rows of some columns. What cannot be copied without loss gives HIPO_ERROR_LOSSY.
 */
#pragma once

#include "hipo/record/record.h"
#include "hipo/schema/slots.h"

/* What becomes of one bank of the record's dictionary. */
typedef struct {
    guint32 id;      /* in the copy */
    guint n_columns; /* of a narrow copy; 0 leaves the bank out */
    guint *columns;  /* for each of those, the bank's own column */
    char *refusal;   /* why its rows cannot be copied; or NULL */
} HipoBankRule;

typedef struct {
    gboolean is_narrow;
    HipoBankRule *banks; /* for each slot */
    /* The copy's dictionary. NULL promises a whole copy that it is the record's, with no refusal.
     */
    const HipoSlots *target;
} HipoRules;

/* A copy of some events, which ascend. */
typedef struct {
    HipoRecord *record;
    const HipoRules *rules;
    const guint32 *events;
    guint32 count;
    guint32 *starts; /* of each event in the copy, and then their end */
} HipoCopy;

/* Adds what must be at hand for hipo_copy_write(). */
void hipo_copy_need(HipoRecord *record, const HipoRules *rules, HipoNeeds *needs);

/* Fills starts. This needs no stream. */
gboolean hipo_copy_measure(const HipoCopy *copy, GError **error);

/* Writes the events that were measured. */
gboolean hipo_copy_write(const HipoCopy *copy, HipoDecoder *decoder, guint8 *scratch, guint8 *out,
                         GError **error);
