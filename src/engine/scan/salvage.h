/* Salvage: finding the records that are sound, so that all banks show the same events. */
#pragma once

#include "engine/scan/scanner.h"

/* Verifies all records, and returns the sound ones. Its summary lists what was dropped. */
SliceList *salvage_slices(Scanner *scanner, const SliceList *all, const Request *hint,
                          Cancel *cancel, GError **error);

/* Logs what was dropped, if anything: of all files, or of the span if the list has only that. */
void salvage_log(const Source *source, const SliceList *list, const Span *span);
