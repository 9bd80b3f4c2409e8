/* The slices of a sparse selection: one for each record that has a selected event. */
#pragma once

#include "engine/scan/scanner.h"

/* The events of a list that pass a filter, which has the list's own among its parents. Its pass
 * keeps what the hint names, of those events alone. */
SliceList *select_filtered(Scanner *scanner, const SliceList *list, Filter *filter,
                           const Request *hint, Cancel *cancel, GError **error);

/* The events of these numbers. It reads nothing. */
SliceList *select_picked(const SliceList *list, const Picks *picks, GError **error);

/* The event list of a slice's record, which its first and end are indexes into. */
GArray *select_events_of(Scanner *scanner, const SliceList *list, gsize slice, Cancel *cancel,
                         GError **error);

/* The same under another filter, which has the list's own among its parents. */
GArray *select_events_by(Scanner *scanner, const SliceList *list, gsize slice, Filter *filter,
                         Cancel *cancel, GError **error);

/* filter_check() for each file of the list. */
gboolean select_check_files(const SliceList *list, const Filter *filter, GError **error);

/* Fails if a pick lies beyond this many events. */
gboolean select_check_picks(const SliceList *list, const Picks *picks, guint64 events,
                            GError **error);
