/* A bank that is not counted yet is judged by its fullest slice so far. */
#include "engine/scan/volume.h"

#include "base/search.h"

/* The columns that are read of one bank. */
typedef struct {
    const HipoSchema *bank;
    const guint64 *slice_rows; /* or NULL */
    guint64 most_rows;         /* then: in one slice, so far */
    gsize row_width;
} Rows;

Volume volume_new(const SliceList *list, const Rewrite *rewrite)
{
    return (Volume){list, rewrite, g_array_new(FALSE, FALSE, sizeof(Rows))};
}

void volume_clear(Volume *volume)
{
    g_array_unref(volume->banks);
}

static Rows *rows_at(const Volume *volume, guint index)
{
    return &g_array_index(volume->banks, Rows, index);
}

/* Or the number of banks. */
static guint index_of_bank(const Volume *volume, const HipoSchema *bank)
{
    guint index = 0;
    while (index < volume->banks->len && rows_at(volume, index)->bank != bank)
        index++;
    return index;
}

static gsize part_width(BankPart part)
{
    return part.part == PART_OFFSETS ? 0 : part.bank->columns[part.part - 1].width;
}

void volume_add(Volume *volume, BankPart part, const guint64 *slice_rows)
{
    guint index = index_of_bank(volume, part.bank);
    if (index == volume->banks->len)
        g_array_append_vals(volume->banks, &(Rows){part.bank, slice_rows}, 1);
    rows_at(volume, index)->row_width += part_width(part);
}

void volume_remove(Volume *volume, BankPart part)
{
    guint index = index_of_bank(volume, part.bank);
    if (part.part == PART_OFFSETS)
        g_array_remove_index(volume->banks, index);
    else
        rows_at(volume, index)->row_width -= part_width(part);
}

void volume_note_rows(Volume *volume, const HipoSchema *bank, guint64 rows)
{
    guint index = index_of_bank(volume, bank);
    if (index < volume->banks->len)
        rows_at(volume, index)->most_rows = MAX(rows_at(volume, index)->most_rows, rows);
}

gsize volume_next_with_rows(const Volume *volume, gsize slice)
{
    gsize next = volume->list->n_slices;
    for (guint i = 0; i < volume->banks->len && next > slice; i++) {
        const guint64 *rows = rows_at(volume, i)->slice_rows;
        next = rows ? MIN(next, search_part(rows, volume->list->n_slices + 1, rows[slice])) : slice;
    }
    return next;
}

guint64 volume_bytes(const Volume *volume, gsize first, gsize end)
{
    const guint64 *events = volume->list->first_events;
    const Rewrite *rewrite = volume->rewrite;
    guint64 bytes = rewrite ? (end - first) * g_atomic_int_get(&rewrite->block_size) : 0;
    for (guint i = 0; i < volume->banks->len; i++) {
        const Rows *rows = rows_at(volume, i);
        guint64 count = rows->slice_rows ? rows->slice_rows[end] - rows->slice_rows[first]
                                         : rows->most_rows * (end - first);
        bytes += count * rows->row_width + (events[end] - events[first]) * sizeof(guint32);
    }
    return bytes;
}
