/* A basket is a key and the values of its entries. That of an array goes on with a table of where
 * each entry begins. */
#include "view/root/basket.h"

#include "hipo/error.h"
#include "view/values.h"

#include <string.h>

#define BASKET_VERSION 3

/* What TBasket adds to its key: a version, four numbers and a flag. */
#define KEY_EXTRA (sizeof(guint16) + 4 * sizeof(guint32) + 1)

/* The table of entries opens with its length, and has one slot more than there are entries. */
#define TABLE_EXTRA (2 * sizeof(guint32))

/* Events whose offsets are read at a time. */
#define BATCH 2048

typedef struct {
    Out *out;
    const Basket *basket;
    Reader *reader;
    Cancel *cancel;
} Writer;

static Key key_of(const Branch *branch)
{
    return (Key){
        .class_name = "TBasket", .name = branch->name, .title = TREE_NAME, .extra = KEY_EXTRA};
}

static guint64 row_size(const Branch *branch)
{
    return (guint64)branch->length * hipo_type_size(branch->type);
}

static Packing packing_of(const Branch *branch)
{
    /* The kinds of zeros are numbered by the logarithm of their size. */
    return branch->kind == BRANCH_ARRAY ? PACKED_TABLE
                                        : (Packing)g_bit_nth_lsf(hipo_type_size(branch->type), -1);
}

BasketCost basket_cost(const Branch *branch, gboolean is_empty)
{
    Key key = key_of(branch);
    BasketCost cost = {out_key_length(&key)};
    if (is_empty)
        cost.packed[packing_of(branch)] = 1;
    else if (branch->kind == BRANCH_ARRAY)
        cost = (BasketCost){cost.fixed + TABLE_EXTRA, sizeof(guint32), row_size(branch)};
    else
        cost.each_event = hipo_type_size(branch->type);
    return cost;
}

gboolean basket_check(const Basket *basket, GError **error)
{
    if (basket->size > BASKET_MAX_SIZE)
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
                    "%s: a basket of %s would take %" G_GUINT64_FORMAT
                    " bytes, more than ROOT can read: select fewer events or banks",
                    dataset_location(basket->table->dataset), basket->branch->name, basket->size);
    return basket->size <= BASKET_MAX_SIZE;
}

/* The reader keeps the columns of a whole dataset, which learn how much of them is read. Those of a
 * few slices go into room. */
static Column *column_of(const Writer *writer, ColumnId id, Column *room)
{
    const Table *table = writer->basket->table;
    if (table == dataset_recall(table->dataset, table->bank))
        return reader_column(writer->reader, table, id);
    *room = reader_column_of(writer->reader, table, id);
    return room;
}

/* Returns its length. saved is what compression has taken off the content. */
static guint32 put_key(Out *out, const Basket *basket, guint64 saved)
{
    const Branch *branch = basket->branch;
    Key key = key_of(branch);
    key.position = out->position = basket->position;
    key.size = basket->size;
    key.saved = saved;
    guint64 events = basket->events;
    gboolean is_array = branch->kind == BRANCH_ARRAY;
    guint64 table_size = is_array ? events * sizeof(guint32) + TABLE_EXTRA : 0;

    out_key(out, &key);
    out_16(out, BASKET_VERSION);
    out_32(out, (guint32)(key.size + saved));                                   /* fBufferSize */
    out_32(out, is_array ? (guint32)events + 1 : hipo_type_size(branch->type)); /* fNevBufSize */
    out_32(out, (guint32)events);                                               /* fNevBuf */
    out_32(out, (guint32)(key.size + saved - table_size));                      /* fLast */
    out_8(out, 0); /* the flag: nothing more is part of the key */
    return (guint32)(out->position - basket->position);
}

gboolean basket_put_key(Out *out, const Basket *basket)
{
    put_key(out, basket, 0);
    return out->position >= out->end;
}

void basket_put_empty(Out *out, const Basket *basket)
{
    Packing packing = packing_of(basket->branch);
    guint64 saved =
        packed_plain_size(packing, basket->events) - packed_size(packing, basket->events);
    packed_put(out, packing, basket->events, put_key(out, basket, saved));
}

/* Only stream.root can meet such an event, as it promises a number before it has counted. */
static gboolean refuse_event(const Basket *basket, guint64 event, guint64 rows, GError **error)
{
    Dataset *dataset = basket->table->dataset;
    const Table *events = dataset_recall(dataset, hipo_events_schema());
    g_set_error(error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
                "%s: event %" G_GUINT64_FORMAT " has %" G_GUINT64_FORMAT " rows of %s, and "
                "stream.root has room for %" G_GUINT64_FORMAT
                ": events.root has them all, as arrays",
                dataset_location(dataset), events->slice_rows[basket->first_slice] + event, rows,
                basket->branch->bank->name, basket->branch->most_rows);
    return FALSE;
}

/* Reads the first row of each of count events of the basket, and then the end of the last. */
static gboolean read_offsets(const Writer *writer, guint64 event, gsize count, guint64 *offsets,
                             GError **error)
{
    const Basket *basket = writer->basket;
    /* The end of the basket is known, and to read it would take the next record. */
    offsets[count] = basket->first_row + basket->rows;
    if (!column_read(column_of(writer, (ColumnId){COLUMN_OFFSETS}, &(Column){0}),
                     basket->first_event + event, MIN(count + 1, basket->events - event),
                     (guint8 *)offsets, writer->cancel, error))
        return FALSE;
    for (gsize i = 0; i < count; i++)
        if (offsets[i + 1] - offsets[i] > basket->branch->most_rows)
            return refuse_event(basket, event + i, offsets[i + 1] - offsets[i], error);
    return TRUE;
}

/* Writes a number for each event: for a counter its values, else where they begin in the basket. */
static gboolean put_entries(const Writer *writer, guint32 key_size, GError **error)
{
    Out *out = writer->out;
    const Basket *basket = writer->basket;
    const Branch *branch = basket->branch;
    guint64 each_row = row_size(branch);
    guint64 end = out->position + basket->events * sizeof(guint32);
    OutSpan span = out_span(out, basket->events, sizeof(guint32));
    out->position += span.first * sizeof(guint32);

    for (guint64 event = span.first; event < span.end; event += BATCH) {
        guint64 offsets[BATCH + 1];
        guint32 numbers[BATCH];
        gsize count = MIN(span.end - event, BATCH);
        if (!read_offsets(writer, event, count, offsets, error))
            return FALSE;
        for (gsize i = 0; i < count; i++) {
            guint64 number = branch->kind == BRANCH_COUNTER
                                 ? (offsets[i + 1] - offsets[i]) * branch->length
                                 : key_size + (offsets[i] - basket->first_row) * each_row;
            numbers[i] = GUINT32_TO_BE((guint32)number);
        }
        out_bytes(out, numbers, count * sizeof *numbers);
    }
    out->position = end;
    return TRUE;
}

typedef guint16 Lanes16 __attribute__((vector_size(16)));
typedef guint32 Lanes32 __attribute__((vector_size(16)));
typedef guint64 Lanes64 __attribute__((vector_size(16)));

/* Reverses each value in up to 16 bytes. Shifts need no instruction that some CPU lacks. */
static inline void swap_lanes(guint8 *values, gsize length, guint size)
{
    Lanes16 lanes = {0};
    memcpy(&lanes, values, length);
    lanes = lanes << 8 | lanes >> 8;
    if (size >= sizeof(guint32))
        lanes = (Lanes16)((Lanes32)lanes << 16 | (Lanes32)lanes >> 16);
    if (size == sizeof(guint64))
        lanes = (Lanes16)((Lanes64)lanes << 32 | (Lanes64)lanes >> 32);
    memcpy(values, &lanes, length);
}

static void swap_values(guint8 *values, gsize length, guint size)
{
    for (; length >= sizeof(Lanes16); length -= sizeof(Lanes16), values += sizeof(Lanes16))
        swap_lanes(values, sizeof(Lanes16), size);
    swap_lanes(values, length, size);
}

/* first counts from the basket's first value. */
static gboolean read_values(const Writer *writer, guint64 first, gsize count, guint8 *values,
                            GError **error)
{
    const Branch *branch = writer->basket->branch;
    guint size = hipo_type_size(branch->type);
    guint64 position = writer->basket->first_row * row_size(branch) + first * size;
    if (!values_read(column_of(writer, branch->column, &(Column){0}), size, position, count * size,
                     values, writer->cancel, error))
        return FALSE;
    swap_values(values, count * size, size);
    return TRUE;
}

/* Values go straight into the window, except for one that its edge cuts. */
static gboolean put_values(const Writer *writer, GError **error)
{
    Out *out = writer->out;
    const Basket *basket = writer->basket;
    guint size = hipo_type_size(basket->branch->type);
    guint64 start = out->position;
    guint64 values = basket->rows * basket->branch->length;
    OutSpan span = out_span(out, values, size);

    for (guint64 next = span.first, count; next < span.end; next += count) {
        guint8 cut[sizeof(guint64)];
        out->position = start + next * size;
        gboolean is_cut = out->position < out->start || out->position + size > out->end;
        count = is_cut ? 1 : MIN(span.end - next, (out->end - out->position) / size);
        if (!read_values(writer, next, count,
                         is_cut ? cut : out->bytes + (out->position - out->start), error))
            return FALSE;
        if (is_cut)
            out_bytes(out, cut, size);
    }
    out->position = start + values * size;
    return TRUE;
}

/* Writes a value for each event: that of its one row, or 0. */
static gboolean put_scalars(const Writer *writer, GError **error)
{
    Out *out = writer->out;
    const Basket *basket = writer->basket;
    guint size = hipo_type_size(basket->branch->type);
    guint64 end = out->position + basket->events * size;
    OutSpan span = out_span(out, basket->events, size);
    out->position += span.first * size;

    for (guint64 event = span.first; event < span.end; event += BATCH) {
        guint64 offsets[BATCH + 1];
        guint8 values[BATCH * sizeof(guint64)];
        gsize count = MIN(span.end - event, BATCH);
        if (!read_offsets(writer, event, count, offsets, error) ||
            !read_values(writer, offsets[0] - basket->first_row, offsets[count] - offsets[0],
                         values, error))
            return FALSE;
        /* Spreads them from the back, until the rest is in place. */
        for (gsize i = count; offsets[i] - offsets[0] < i; i--) {
            if (offsets[i] > offsets[i - 1])
                memcpy(values + (i - 1) * size, values + (offsets[i - 1] - offsets[0]) * size,
                       size);
            else
                memset(values + (i - 1) * size, 0, size);
        }
        out_bytes(out, values, count * size);
    }
    out->position = end;
    return TRUE;
}

gboolean basket_put(Out *out, const Basket *basket, Reader *reader, Cancel *cancel, GError **error)
{
    const Writer writer = {out, basket, reader, cancel};
    guint32 key_size = put_key(out, basket, 0);
    if (basket->branch->kind == BRANCH_COUNTER)
        return put_entries(&writer, key_size, error);
    if (basket->branch->kind == BRANCH_SCALAR)
        return put_scalars(&writer, error);

    if (!put_values(&writer, error))
        return FALSE;
    out_32(out, (guint32)basket->events + 1);
    if (!put_entries(&writer, key_size, error))
        return FALSE;
    out_32(out, 0);
    return TRUE;
}
