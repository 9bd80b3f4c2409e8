/* Copying rows out of blocks, and making up the columns that no file stores. */
#include "engine/dataset/column.h"

#include <string.h>

#include "base/search.h"
#include "engine/core/error.h"
#include "engine/dataset/computed.h"
#include "engine/dataset/dataset_private.h"
#include "engine/dataset/loop.h"
#include "engine/dataset/origin.h"
#include "engine/scan/stored.h"
#include "hipo/error.h"

/* A column becomes a habit once half of it, or this much, has been read. */
#define HABIT_BYTES ((guint64)16 << 20)
/* Whoever reads more at once makes a copy, which says nothing of the next analysis. */
#define COPY_PARTS (HABITS_PER_USER / 2)
/* A few records are read again whenever a reader shows a new column. */
#define READINGS_TO_ADVISE 2.2

/* The part of a read that lies in one slice. */
typedef struct {
    const SliceList *list;
    gsize slice;
    gsize end_slice; /* of the whole read */
    guint64 first;   /* within the slice */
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

GArray *column_inputs(const HipoSchema *bank, ColumnId id)
{
    GArray *inputs = g_array_new(FALSE, FALSE, sizeof(BankPart));
    BankPart own = column_part(bank, id);
    if (!column_type(bank, id)->formula)
        return g_array_append_vals(inputs, &own, own.bank ? 1 : 0);
    g_autoptr(ColumnSet) set = column_set_new();
    column_set_add(set, own.bank, own.part);
    for (guint i = 0; i < set->banks->len; i++) {
        const BankParts *entry = column_set_at(set, i);
        for (guint part = 0; part < parts_in_bank(entry->bank); part++)
            if (entry->parts[part])
                g_array_append_vals(inputs, &(BankPart){entry->bank, part}, 1);
    }
    return inputs;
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

static void put_keys(const Column *column, const Piece *piece, guint8 *out)
{
    const guint32 *offsets = piece->offsets;
    gint64 first_event =
        (gint64)(column->table->events_before + piece->list->first_events[piece->slice]);
    guint64 row = offsets[0] + piece->first;
    guint64 end = row + piece->count;
    gsize e = search_count_before(offsets, events_in(piece), sizeof *offsets, starts_by, &row) - 1;
    for (; row < end; e++) {
        guint64 count = MIN(end, offsets[e + 1]) - row;
        out = column->id.kind == COLUMN_ENTRY
                  ? put_series(out, sizeof(gint64), count, first_event + (gint64)e, 0)
                  : put_series(out, sizeof(gint32), count, (gint64)row - offsets[e], 1);
        row += count;
    }
}

static void put_event_facts(const Column *column, const Piece *piece, guint8 *out)
{
    ColumnId id = column->id;
    const SliceList *list = piece->list;
    guint64 event = column->table->events_before + list->first_events[piece->slice] + piece->first;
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
        put_event_facts(column, piece, out);
    else if (column->id.kind == COLUMN_VALUES)
        memcpy(out, piece->values + (piece->offsets[0] + piece->first) * width,
               piece->count * width);
    else
        put_keys(column, piece, out);
}

/* Points the piece into a block. The block and the table come from different reads, perhaps by
 * different daemons, so this returns whether they agree. */
static gboolean place(Piece *piece, const Table *table, const Block *block, guint part)
{
    const Slice *slice = &piece->list->slices[piece->slice];
    const guint64 *rows = rows_at(table, piece->slice);
    piece->offsets = block_offsets(block) + slice->first;
    piece->values = block_part(block, part);
    return block->parts[PART_OFFSETS].length == (slice->events + 1) * sizeof(guint32) &&
           piece->offsets[events_in(piece)] - piece->offsets[0] == rows[1] - rows[0];
}

/* Columns that are read together go through blocks, since one job then restores them all. */
static gboolean read_stored(const Column *column, const Piece *piece, guint8 *out)
{
    const guint64 *rows = rows_at(column->table, piece->slice);
    gsize width = column->type->width;
    return column->stored && !slice_is_partial(&piece->list->slices[piece->slice]) &&
           readahead_count_parts(column->readahead) == 1 &&
           stored_column_read(column->stored, piece->slice, (rows[1] - rows[0]) * width,
                              piece->first * width, piece->count * width, out);
}

static void advise(const Scanner *scanner, const SliceList *list)
{
    gint *was_advised = &((SliceList *)list)->was_advised;
    if (g_atomic_int_get(was_advised) || ((const Dataset *)list->owner)->part)
        return;
    EngineStats stats = counters_copy(scanner->counters);
    if ((double)stats.record_bytes_read > READINGS_TO_ADVISE * (double)stats.record_bytes_touched &&
        cache_usage(scanner->cache).peak > cache_limit(scanner->cache) / 2 &&
        g_atomic_int_compare_and_exchange(was_advised, FALSE, TRUE))
        g_message("%s: its records are being read for the third time, since memory and cache "
                  "cannot hold their columns; a loop over @parts, or stream.root, reads them once",
                  list->location);
}

/* Takes over the block's pin. part is in the terms of the file. */
static gboolean read_block(const Column *column, Piece piece, Block *block, BankPart part,
                           guint8 *out, GError **error)
{
    Scanner *scanner = column->table->dataset->tools->scanner;
    gboolean agrees = place(&piece, column->table, block, part.part);
    if (agrees)
        put(column, &piece, out);
    cache_note_read(scanner->cache, block, part.part);
    cache_release(scanner->cache, block);

    File *file = slices_file(piece.list, piece.slice);
    guint32 record = piece.list->slices[piece.slice].record;
    if (file_inflations(file, record) > 2)
        advise(scanner, piece.list);
    if (!agrees) {
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_DAMAGED, "its rows of %s are not those counted",
                    part.bank->name);
        file_record_failed(file, record, error);
    }
    return agrees;
}

static gboolean read_piece(const Column *column, Piece piece, guint8 *out, Cancel *cancel,
                           GError **error)
{
    const guint64 *rows = rows_at(column->table, piece.slice);
    BankPart part = column_part(column->table->bank, column->id);
    if (column->table->bank == origin_schema() && column->id.kind == COLUMN_VALUES)
        return origin_read(column->table->dataset, piece.slice, piece.first, piece.count, out,
                           cancel, error);
    if (!part.bank || rows[0] == rows[1]) {
        put(column, &piece, out);
        return TRUE;
    }

    if (column->type->formula) {
        readahead_advance(column->readahead, piece.slice, piece.end_slice);
        return computed_read(column, piece.slice, piece.first, piece.count, out, cancel, error);
    }

    BankPart own = part;
    Block *block = readahead_find(column->readahead, piece.slice, &own);
    if (!block && read_stored(column, &piece, out))
        return TRUE;
    readahead_advance(column->readahead, piece.slice, piece.end_slice);
    if (!block)
        block = readahead_get(column->readahead, piece.slice, &part, cancel, error);
    return block && read_block(column, piece, block, own, out, error);
}

static void note_habit(Column *column, const SliceList *list, guint64 count)
{
    const Dataset *dataset = column->table->dataset;
    if (column->table->n_slices < list->n_slices)
        return;
    guint64 enough = MIN(column->rows / 2, HABIT_BYTES / MAX(column->type->width, 1));
    guint64 before = __atomic_fetch_add(&column->rows_read, count, __ATOMIC_RELAXED);
    if (before > enough || before + count <= enough || slices_are_excerpt(list) ||
        readahead_count_parts(column->readahead) > COPY_PARTS)
        return;
    g_autoptr(GArray) inputs = column_inputs(column->table->bank, column->id);
    for (guint i = 0; i < inputs->len; i++)
        habits_note(dataset->tools->habits, column->user, dataset->dictionary,
                    g_array_index(inputs, BankPart, i));
}

/* Of a read up to the row end, the piece that begins at the row first. */
static Piece piece_at(const Column *column, const SliceList *list, guint64 first, guint64 end)
{
    const Table *table = column->table;
    const guint64 *starts = column->id.kind == COLUMN_OFFSETS
                                ? list->first_events + table->first_slice
                                : table->slice_rows;
    first += starts[0];
    end += starts[0];
    gsize index = search_part(starts, table->n_slices, first);
    return (Piece){.list = list,
                   .slice = table->first_slice + index,
                   .end_slice =
                       table->first_slice + search_part(starts, table->n_slices, end - 1) + 1,
                   .first = first - starts[index],
                   .count = MIN(end, starts[index + 1]) - first};
}

void column_note_in_loop(const Column *column, gboolean is_at_end)
{
    g_autoptr(GArray) inputs = column_inputs(column->table->bank, column->id);
    for (guint i = 0; column->table->dataset->part && i < inputs->len; i++)
        loop_note(column->table->dataset, g_array_index(inputs, BankPart, i), is_at_end);
}

/* ROOT fetches all branches of its first cluster, so the first slice of a loop tells nothing. */
static void note_read(Column *column, const SliceList *list, guint64 first, guint64 count)
{
    const Table *table = column->table;
    const Dataset *part = table->dataset->part;
    note_habit(column, list, count);
    if (!part)
        return;
    gboolean is_at_end =
        table->first_slice + table->n_slices == list->n_slices &&
        first + count == (column->id.kind == COLUMN_OFFSETS ? table->events : table->rows);
    gboolean tells =
        part->part_number > 0 || piece_at(column, list, first, first + count).end_slice > 1;
    if (is_at_end || (tells && g_atomic_int_compare_and_exchange(&column->is_noted, FALSE, TRUE)))
        column_note_in_loop(column, is_at_end);
}

gboolean column_read(Column *column, guint64 first, guint64 count, guint8 *out, Cancel *cancel,
                     GError **error)
{
    const Table *table = column->table;
    if (column->id.kind == COLUMN_OFFSETS && count > 0 && first + count > table->events) {
        count--;
        put_series(out + count * sizeof(gint64), sizeof(gint64), 1,
                   (gint64)(table->rows_before + table->rows), 0);
    }
    if (count == 0)
        return TRUE;

    const SliceList *list = dataset_slices(table->dataset, NULL, NULL, NULL);
    for (guint64 done = 0; done < count;) {
        Piece piece = piece_at(column, list, first + done, first + count);
        if (!check_not_cancelled(cancel, table->dataset->tools->scanner->stopping, error) ||
            !read_piece(column, piece, out + done * column->type->width, cancel, error))
            return FALSE;
        done += piece.count;
    }
    note_read(column, list, first, count);
    return TRUE;
}

/* Adds a piece, and sets *part to the number that it has in its block. */
static gboolean lend_piece(const Column *column, Piece piece, Loan *loan, guint *part)
{
    BankPart own = column_part(column->table->bank, column->id);
    Block *block = readahead_find(column->readahead, piece.slice, &own);
    if (!block)
        return FALSE;
    gsize width = column->type->width;
    loan->blocks[loan->n_pieces++] = block;
    if (!place(&piece, column->table, block, own.part))
        return FALSE;
    loan->pieces[loan->n_pieces - 1] = (struct iovec){
        (guint8 *)piece.values + (piece.offsets[0] + piece.first) * width, piece.count * width};
    *part = own.part;
    readahead_advance(column->readahead, piece.slice, piece.end_slice);
    return TRUE;
}

gboolean column_lend(Column *column, guint64 first, guint64 count, Loan *loan)
{
    if (column->id.kind != COLUMN_VALUES || column->type->formula ||
        !column_part(column->table->bank, column->id).bank)
        return FALSE;
    const SliceList *list = dataset_slices(column->table->dataset, NULL, NULL, NULL);
    guint parts[LOAN_MAX_PIECES];
    loan->cache = dataset_cache(column->table->dataset);
    loan->n_pieces = 0;
    for (guint64 done = 0; done < count;) {
        Piece piece = piece_at(column, list, first + done, first + count);
        if (piece.end_slice - piece.slice > LOAN_MAX_PIECES - loan->n_pieces ||
            !lend_piece(column, piece, loan, &parts[loan->n_pieces])) {
            loan_clear(loan);
            return FALSE;
        }
        done += piece.count;
    }
    for (guint i = 0; i < loan->n_pieces; i++)
        cache_note_read(loan->cache, loan->blocks[i], parts[i]);
    note_read(column, list, first, count);
    return TRUE;
}

void loan_clear(Loan *loan)
{
    while (loan->n_pieces > 0)
        cache_release(loan->cache, loan->blocks[--loan->n_pieces]);
}
