/* An event's entry is its rank in its record, and the events of all records before that. Those
 * that salvage drops do not count, so that the entry is what @N takes. */
#include "engine/dataset/origin.h"

#include <string.h>

#include "engine/dataset/dataset_private.h"
#include "engine/scan/select.h"

const HipoSchema *origin_schema(void)
{
    static const HipoColumn entry = {
        "entry", "The event's number in its own file", HIPO_INT64, FALSE, 1, sizeof(gint64)};
    static const HipoSchema schema = {
        "_origin", "Where each event comes from", HIPO_ID_EVENTS, 1, &entry, sizeof(gint64)};
    return &schema;
}

gboolean origin_read(Dataset *dataset, gsize slice, guint64 first, guint64 count, guint8 *out,
                     Cancel *cancel, GError **error)
{
    const SliceList *list = dataset_slices(dataset, NULL, NULL, NULL);
    g_autoptr(GArray) events = NULL;
    if (list->filter &&
        !(events = select_events_of(dataset->tools->scanner, list, slice, cancel, error)))
        return FALSE;
    const SliceList *all = dataset_slices(dataset_root(dataset), NULL, cancel, error);
    if (!all)
        return FALSE;
    const Slice *own = &list->slices[slice];
    guint64 start = all->first_events[slices_find(all, own->member, own->record)] -
                    all->first_events[slices_find(all, own->member, 0)];
    for (guint64 i = 0; i < count; i++) {
        guint32 rank = own->first + (guint32)(first + i);
        guint64 entry = start + (events ? event_list_at(events, rank) : rank);
        memcpy(out + i * sizeof entry, &entry, sizeof entry);
    }
    return TRUE;
}
