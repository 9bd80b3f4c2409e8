/* The blocks that a request needs, slice after slice, read before they are. Several threads may use
 * one at once. It borrows the scanner, the list and all row numbers. */
#pragma once

#include "engine/scan/scanner.h"

typedef struct Readahead Readahead;

/* For a request of the row index this is a pass, which runs at full depth from its first slice. A
 * request for columns starts without any, and reads ahead once its reader proves sequential. */
Readahead *readahead_new(Scanner *scanner, const SliceList *list, const Request *request);

/* Also drops what has not started. */
void readahead_free(Readahead *readahead);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Readahead, readahead_free)

/* Frees it, and lets what it has submitted run. */
void readahead_leave(Readahead *readahead);

/* From now on the request has this part too. slice_rows has the bank's first row in each slice, and
 * then its rows; or it is NULL. Slices that are known to have no rows of any bank are left out. */
void readahead_add(Readahead *readahead, BankPart part, const guint64 *slice_rows);

/* The same for each part of these columns, with no rows known. */
void readahead_add_all(Readahead *readahead, const ColumnSet *columns);

/* Takes a part out again. Taking the offsets takes the bank. */
void readahead_remove(Readahead *readahead, BankPart part);

/* Where slice_rows was NULL: one slice has this many, from which it judges the memory needed. */
void readahead_note_rows(Readahead *readahead, const HipoSchema *bank, guint64 rows);

/* How many parts were added. */
guint readahead_count_parts(Readahead *readahead);

/* Has the next few records kept whole, for a reader that shows its columns one by one. Unless both
 * are 0, it comes back for each to the slices from first up to end, which then share the memory.
 * This applies only to a request of BREADTH_USUAL. */
void readahead_expect_more(Readahead *readahead, gsize first, gsize end);

/* Lets other readers learn where this one begins; see starts.h. */
void readahead_share_starts(Readahead *readahead);

/* Claims memory for the slices between the furthest that was needed and those needed after it. For
 * a reader that goes through a batch once for each column, or whose threads work side by side. */
void readahead_claim_lag(Readahead *readahead);

/* It never gets further ahead than this many jobs, and so files. */
guint readahead_reach(const Scanner *scanner);

/* Says that this slice is needed now, and all up to end soon. */
void readahead_advance(Readahead *readahead, gsize slice, gsize end);

/* The pinned block of a slice that has the part, which is then translated to the file's terms. */
Block *readahead_get(Readahead *readahead, gsize slice, BankPart *part, Cancel *cancel,
                     GError **error);

/* The same if the memory has that block, and otherwise NULL. It never waits. */
Block *readahead_find(Readahead *readahead, gsize slice, BankPart *part);

/* A new reference to the request, in the terms of this slice's file. */
FileRequest *readahead_request(Readahead *readahead, gsize slice);

/* Whether it has had to start a job. */
gboolean readahead_has_read(Readahead *readahead);
