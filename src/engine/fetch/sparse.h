/* Some events of an open record: which ones a filter takes, their counts, and their rows. Errors do
 * not say which record. The Extraction's events are those meant. */
#pragma once

#include "engine/fetch/extract.h"

/* Adds what must be at hand for sparse_select(), unless the task has its events already. */
void sparse_needs(HipoRecord *record, const Task *task, HipoNeeds *needs);

/* Gives a task that has a filter its events. */
gboolean sparse_select(const Extraction *extraction, Task *task, GError **error);

/* Their rows of one bank. This needs no stream. */
HipoBankCount sparse_count(HipoRecord *record, const GArray *events, guint32 n_events,
                           const HipoSchema *bank);

/* entries has the counts of all events: HipoBankCount, or with composites HipoCompositeCount. This
 * replaces them by the counts of the selected events from first up to end. */
void sparse_recount(const Extraction *extraction, guint32 first, guint32 end, gboolean composites,
                    GArray *entries);

/* Parts of a bank with an offset for each event of the record, and the rows of the Extraction's
 * events at least. */
typedef struct {
    Buffer *buffer;
    guint8 **parts; /* as in a block */
} Unfiltered;

/* parts has a flag for each. It may wait for memory. */
gboolean unfiltered_extract(Unfiltered *unfiltered, const Extraction *extraction,
                            const HipoSchema *bank, const guint8 *parts, GError **error);
void unfiltered_clear(Unfiltered *unfiltered);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Unfiltered, unfiltered_clear)
