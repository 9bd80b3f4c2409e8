/* Where the columns that somebody reads have rows, and how much memory those take. It has no
 * lock, and borrows the list, the rewrite and all row numbers. */
#pragma once

#include "engine/scan/slices.h"

typedef struct {
    const SliceList *list;
    const Rewrite *rewrite; /* or NULL */
    GArray *banks;
} Volume;

Volume volume_new(const SliceList *list, const Rewrite *rewrite);
void volume_clear(Volume *volume);

/* These three are as their namesakes in readahead.h. A part is added only once. */
void volume_add(Volume *volume, BankPart part, const guint64 *slice_rows);
void volume_remove(Volume *volume, BankPart part);
void volume_note_rows(Volume *volume, const HipoSchema *bank, guint64 rows);

/* The first slice from this one on that may have rows of any bank, or the end. */
gsize volume_next_with_rows(const Volume *volume, gsize slice);

/* About what the blocks of these slices take. */
guint64 volume_bytes(const Volume *volume, gsize first, gsize end);
