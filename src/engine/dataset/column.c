/* Copying rows out of blocks, and making up the columns that no file stores. */
#include "engine/dataset/column.h"

#include <string.h>

#include "base/search.h"
#include "engine/dataset/dataset_private.h"
#include "engine/dataset/origin.h"
#include "engine/scan/allowance.h"
#include "engine/scan/readahead.h"
#include "hipo/error.h"

/* A column becomes a habit once half of it, or this much, has been read. */
#define HABIT_BYTES ((guint64)16 << 20)
/* Whoever reads more at once makes a copy, which says nothing of the next analysis. */
#define COPY_PARTS (HABITS_PER_USER / 2)
#define INFLATIONS_TO_ADVISE 3

/* The part of a read that lies in one slice. */
typedef struct {
    const SliceList *list;
    gsize slice;
    guint64 first; /* within the slice */
    guint64 count;
    const guint32 *offsets; /* of the slice's events, in a block; or NULL */
    const guint8 *values;   /* of the record, in that block */
} Piece;

const HipoColumn *column_type(const HipoSchema *bank, ColumnId id)
{
    static const HipoColumn made_up[N_COLUMN_KINDS] = {
        [COLUMN_ENTRY] = {"_entry", "", HIPO_INT64, FALSE, 1, sizeof(gint64)},
        [COLUMN_ROW] = {"_row", "", HIPO_INT32, FALSE, 1, sizeof(gint32)},
        [COLUMN_OFFSETS] = {"_offsets", "", HIPO_INT64, FALSE, 1, sizeof(gint64)},
    };
    return id.kind == COLUMN_VALUES ? &bank->columns[id.index] : &made_up[id.kind];
}

BankPart column_part(const HipoSchema *bank, ColumnId id)
{
    gboolean is_own = id.kind == COLUMN_VALUES;
    if (bank == origin_schema() ||
        (bank->id == HIPO_ID_EVENTS && !(is_own && id.index == HIPO_EVENTS_TAG)))
        return (BankPart){0};
    return (BankPart){bank, is_own ? part_of_column(id.index) : PART_OFFSETS};
}

void column_hint(Request *hint, const HipoSchema *bank, ColumnId id)
{
    BankPart part = column_part(bank, id);
    if (part.bank)
        column_set_add(hint->columns, part.bank, part.part);
}

static guint32 events_in(const Piece *piece)
{
    const Slice *slice = &piece->list->slices[piece->slice];
    return slice->end - slice->first;
}

/* The first row of one of the dataset's slices, which that of the next follows. */
static const guint64 *rows_at(const Table *table, gsize slice)
{
    return &table->slice_rows[slice - table->first_slice];
}

/* Writes count integers of this width: value, value + step, and so on. */
static guint8 *put_series(guint8 *out, gsize width, guint64 count, gint64 value, gint64 step)
{
    for (guint64 i = 0; i < count; i++, value += step, out += width) {
        if (width == sizeof value)
            memcpy(out, &value, sizeof value);
        else
            memcpy(out, &(gint32){(gint32)value}, sizeof(gint32));
    }
    return out;
}

static void put_offsets(const Table *table, const Piece *piece, guint8 *out)
{
    gint64 base = (gint64)(table->rows_before + *rows_at(table, piece->slice));
    if (!piece->offsets) {
        gboolean each = table->bank->id == HIPO_ID_EVENTS;
        put_series(out, sizeof base, piece->count, base + (each ? (gint64)piece->first : 0), each);
        return;
    }
    for (guint64 i = 0; i < piece->count; i++) {
        gint64 offset = base + (piece->offsets[piece->first + i] - piece->offsets[0]);
        memcpy(out + i * sizeof offset, &offset, sizeof offset);
    }
}

static gboolean starts_by(const void *offset, const void *row)
{
    return *(const guint32 *)offset <= *(const guint64 *)row;
}

static void put_keys(ColumnKind kind, const Piece *piece, guint8 *out)
{
    const guint32 *offsets = piece->offsets;
    gint64 first_event = (gint64)piece->list->first_events[piece->slice];
    guint64 row = offsets[0] + piece->first;
    guint64 end = row + piece->count;
    gsize e = search_count_before(offsets, events_in(piece), sizeof *offsets, starts_by, &row) - 1;
    for (; row < end; e++) {
        guint64 count = MIN(end, offsets[e + 1]) - row;
        out = kind == COLUMN_ENTRY
                  ? put_series(out, sizeof(gint64), count, first_event + (gint64)e, 0)
                  : put_series(out, sizeof(gint32), count, (gint64)row - offsets[e], 1);
        row += count;
    }
}

static void put_event_facts(ColumnId id, const Piece *piece, guint8 *out)
{
    const SliceList *list = piece->list;
    guint64 event = list->first_events[piece->slice] + piece->first;
    if (id.kind == COLUMN_ENTRY)
        put_series(out, sizeof(gint64), piece->count, (gint64)event, 1);
    else if (id.kind == COLUMN_ROW)
        put_series(out, sizeof(gint32), piece->count, 0, 0);
    else if (id.index == HIPO_EVENTS_RECORD_TAG)
        put_series(out, sizeof(gint64), piece->count, slices_record(list, piece->slice)->tag, 0);
    else
        put_series(out, sizeof(gint32), piece->count, list->slices[piece->slice].member, 0);
}

static void put(const Column *column, const Piece *piece, guint8 *out)
{
    gsize width = column->type->width;
    if (column->id.kind == COLUMN_OFFSETS)
        put_offsets(column->table, piece, out);
    else if (!piece->offsets)
        put_event_facts(column->id, piece, out);
    else if (column->id.kind == COLUMN_VALUES)
        memcpy(out, piece->values + (piece->offsets[0] + piece->first) * width,
               piece->count * width);
    else
        put_keys(column->id.kind, piece, out);
}

static gboolean read_piece(const Column *column, Piece piece, gsize end_slice, guint8 *out,
                           Cancel *cancel, GError **error)
{
    Scanner *scanner = column->table->dataset->tools->scanner;
    const guint64 *rows = rows_at(column->table, piece.slice);
    BankPart part = column_part(column->table->bank, column->id);
    if (column->table->bank == origin_schema() && column->id.kind == COLUMN_VALUES)
        return origin_read(column->table->dataset, piece.slice, piece.first, piece.count, out,
                           cancel, error);
    if (!part.bank || rows[0] == rows[1]) {
        put(column, &piece, out);
        return TRUE;
    }

    readahead_advance(column->readahead, piece.slice, end_slice);
    Block *block = readahead_get(column->readahead, piece.slice, &part, cancel, error);
    if (!block)
        return FALSE;
    const Slice *slice = &piece.list->slices[piece.slice];
    piece.offsets = block_offsets(block) + slice->first;
    piece.values = block_part(block, part.part);
    /* The block and the table come from different reads, perhaps by different daemons. */
    gboolean agrees = block->parts[PART_OFFSETS].length == (slice->events + 1) * sizeof(guint32) &&
                      piece.offsets[events_in(&piece)] - piece.offsets[0] == rows[1] - rows[0];
    if (agrees)
        put(column, &piece, out);
    cache_note_read(scanner->cache, block, part.part);
    cache_release(scanner->cache, block);

    File *file = slices_file(piece.list, piece.slice);
    if (!piece.list->filter && file_inflations(file, slice->record) >= INFLATIONS_TO_ADVISE)
        allowance_advise(scanner, piece.list);
    if (!agrees) {
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_DAMAGED, "its rows of %s are not those counted",
                    part.bank->name);
        file_record_failed(file, slice->record, error);
    }
    return agrees;
}

static void note_habit(Column *column, const SliceList *list, guint64 count)
{
    const Dataset *dataset = column->table->dataset;
    BankPart part = column_part(column->table->bank, column->id);
    guint64 enough = MIN(column->rows / 2, HABIT_BYTES / MAX(column->type->width, 1));
    guint64 before = __atomic_fetch_add(&column->rows_read, count, __ATOMIC_RELAXED);
    if (before <= enough && before + count > enough && part.bank && !slices_are_excerpt(list) &&
        readahead_count_parts(column->readahead) <= COPY_PARTS)
        habits_note(dataset->tools->habits, column->user, &dataset->id, dataset->dictionary, part);
}

gboolean column_read(Column *column, guint64 first, guint64 count, guint8 *out, Cancel *cancel,
                     GError **error)
{
    const Table *table = column->table;
    Piece piece = {.list = dataset_slices(table->dataset, NULL, NULL, NULL)};
    gboolean by_event = column->id.kind == COLUMN_OFFSETS;
    const guint64 *starts =
        by_event ? piece.list->first_events + table->first_slice : table->slice_rows;
    if (by_event && count > 0 && first + count > table->events) {
        count--;
        put_series(out + count * sizeof(gint64), sizeof(gint64), 1,
                   (gint64)(table->rows_before + table->rows), 0);
    }
    if (count == 0)
        return TRUE;

    first += starts[0];
    gsize end_slice =
        table->first_slice + search_part(starts, table->n_slices, first + count - 1) + 1;
    for (guint64 done = 0; done < count; done += piece.count) {
        guint64 position = first + done;
        gsize index = search_part(starts, table->n_slices, position);
        piece.slice = table->first_slice + index;
        piece.first = position - starts[index];
        piece.count = MIN(count - done, starts[index + 1] - position);
        if (!read_piece(column, piece, end_slice, out + done * column->type->width, cancel, error))
            return FALSE;
    }
    if (table->n_slices == piece.list->n_slices)
        note_habit(column, piece.list, count);
    return TRUE;
}
