/* Time is counted in the pieces that are read. A column has left once the columns that were read
 * after it have gone through more pieces, on average, than it has credit for.
 *
 * Its credit grows with the pieces that it has had, and by one for each open. So a column that is
 * touched once, as by ROOT's first prefetch, soon leaves. But a client that reads many pieces of
 * one column before it turns to the next, as some sources of uproot do, keeps them all. */
#include "view/interest.h"

/* The most credit of all columns together. Memory would not hold more for a client that lags. */
#define TOTAL_CREDIT 32768
/* The kernel reads around each page of a map, so its reader goes through a piece several times. */
#define CREDIT_PER_PIECE 4

typedef struct {
    InterestColumn column;
    GList link; /* its data is NULL unless it has joined */
    guint64 last_read;
    guint pieces;
    gsize slice; /* of the last of those */
} Item;

struct Interest {
    guint count;

    GMutex lock;   /* guards the rest, and the followers' fields; taken before a reader's */
    GQueue joined; /* Item, the most recently read first */
    guint64 clock;
    guint64 last_join; /* one more than the clock when a read last made a column join; or 0 */
    guint64 changes;   /* of joined's members */
    guint readers;
    Steps steps;
    Item items[];
};

struct Follower {
    Interest *interest;
    const ViewSpec *spec;
    Reader *reader;  /* NULL until the first read */
    gsize slice;     /* of the last */
    guint64 changes; /* that the reader has followed */
    guint8 has[];    /* for each column, whether the reader has it */
};

gsize interest_size(guint count)
{
    return sizeof(Interest) + count * sizeof(Item);
}

static void join(Interest *interest, Item *item)
{
    if (item->link.data)
        g_queue_unlink(&interest->joined, &item->link);
    else
        interest->changes++;
    item->link.data = item;
    item->last_read = interest->clock;
    g_queue_push_head_link(&interest->joined, &item->link);
}

Interest *interest_new(const Dataset *dataset, const InterestColumn *columns, guint count)
{
    Interest *interest = g_malloc0(interest_size(count));
    interest->count = count;
    interest->steps = (Steps){dataset_cache(dataset)};
    g_mutex_init(&interest->lock);
    for (guint i = 0; i < count; i++) {
        interest->items[i] = (Item){columns[i], .slice = G_MAXSIZE};
        if (dataset_is_declared(dataset)) {
            interest->items[i].pieces = TOTAL_CREDIT;
            join(interest, &interest->items[i]);
        }
    }
    return interest;
}

void interest_free(Interest *interest)
{
    g_mutex_clear(&interest->lock);
    g_free(interest);
}

void interest_announce(Interest *interest, guint column)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&interest->lock);
    Item *item = &interest->items[column];
    item->pieces = MIN(item->pieces + 1, TOTAL_CREDIT);
    join(interest, item);
}

/* Of the values alone. */
static guint64 bytes_in(const Interest *interest, Stretch piece)
{
    guint64 bytes = 0;
    for (const GList *link = interest->joined.head; link; link = link->next) {
        const InterestColumn *column = &((const Item *)link->data)->column;
        const guint64 *rows = column->table->slice_rows;
        if (column->id.kind == COLUMN_VALUES)
            bytes += (rows[piece.end] - rows[piece.first]) *
                     column_type(column->bank, column->id)->width;
    }
    return bytes;
}

void interest_begin(Interest *interest, Stretch piece)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&interest->lock);
    gboolean is_new = !interest->items[piece.column].link.data;
    gboolean goes_on = piece.column == interest->steps.run.column;
    steps_note(&interest->steps, piece, goes_on ? bytes_in(interest, piece) : 0, is_new);
}

Follower *follower_new(Interest *interest, const ViewSpec *spec)
{
    Follower *follower = g_malloc0(sizeof *follower + interest->count);
    *follower = (Follower){interest, spec, .slice = G_MAXSIZE};
    return follower;
}

void follower_free(Follower *follower)
{
    if (follower->reader) {
        reader_free(follower->reader);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&follower->interest->lock);
        if (--follower->interest->readers == 0)
            steps_end(&follower->interest->steps);
    }
    g_free(follower);
}

static void drop_unread(Interest *interest)
{
    guint most = TOTAL_CREDIT / interest->joined.length + 1;
    guint64 ahead = 1;
    for (GList *link = interest->joined.head->next, *next; link; link = next) {
        const Item *item = link->data;
        next = link->next;
        guint64 credit = MIN(CREDIT_PER_PIECE * item->pieces, most) + interest->readers;
        if (interest->clock - item->last_read <= credit * ahead) {
            ahead++;
            continue;
        }
        g_queue_unlink(&interest->joined, link);
        link->data = NULL;
        interest->changes++;
    }
}

/* A bank leaves a reader with its offsets, so after a removal all others are added again. */
static void catch_up(Follower *follower)
{
    const Interest *interest = follower->interest;
    gboolean has_removed = FALSE;
    for (guint i = 0; i < interest->count; i++) {
        const Item *item = &interest->items[i];
        if (follower->has[i] && !item->link.data) {
            reader_remove(follower->reader, item->column.bank, (ColumnId){COLUMN_OFFSETS});
            has_removed = TRUE;
        }
    }
    for (guint i = 0; i < interest->count; i++) {
        const InterestColumn *column = &interest->items[i].column;
        gboolean had = follower->has[i] && !has_removed;
        follower->has[i] = interest->items[i].link.data != NULL;
        if (follower->has[i] && !had && column->table)
            reader_column_of(follower->reader, column->table, column->id);
        else if (follower->has[i] && !had)
            reader_add(follower->reader, column->bank, column->id);
    }
    follower->changes = interest->changes;
}

Reader *follower_read(Follower *follower, guint column, gsize slice)
{
    Interest *interest = follower->interest;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&interest->lock);
    if (!follower->reader) {
        follower->reader = reader_new(follower->spec->dataset, follower->spec->user, READER_THREAD);
        interest->readers++;
    }
    Item *item = &interest->items[column];
    if (!item->link.data)
        interest->last_join = interest->clock + 1;
    /* Each thread of a client is about to ask for the same further columns. */
    gboolean has_just_grown =
        interest->last_join > 0 && interest->clock < interest->last_join + interest->readers;
    Stretch step = steps_to_learn(&interest->steps, slice);
    if ((has_just_grown || step.end > 0) && !dataset_is_declared(follower->spec->dataset))
        reader_expect_more(follower->reader, step.first, step.end);
    if (item->slice != slice) {
        item->slice = slice;
        item->pieces = MIN(item->pieces + 1, TOTAL_CREDIT);
        interest->clock++;
    }
    join(interest, item);

    if (follower->slice != slice)
        drop_unread(interest);
    follower->slice = slice;
    if (follower->changes != interest->changes)
        catch_up(follower);
    return follower->reader;
}
