/* An interest: which columns of one file of the tree are being read, through any of its opens.
 *
 * A client shows its columns one by one, and each that is not known in time costs another reading
 * of the record. ROOT opens the file in each thread, and uproot for each range, so the opens learn
 * together. A column joins when it is read, and leaves once the others have gone on without it.
 * All functions may be called from any thread. */
#pragma once

#include "view/steps.h"
#include "view/view.h"

typedef struct Interest Interest;

typedef struct {
    const HipoSchema *bank;
    const Table *table; /* NULL where the dataset is not counted */
    ColumnId id;
} InterestColumn;

/* Copies the columns. Those of a declared dataset have joined already. */
Interest *interest_new(const Dataset *dataset, const InterestColumn *columns, guint count);
void interest_free(Interest *interest);

/* The bytes of memory that one takes. */
gsize interest_size(guint count);

/* One open of the file, with a reader of its own. It borrows both arguments. */
typedef struct Follower Follower;

Follower *follower_new(Interest *interest, const ViewSpec *spec);
void follower_free(Follower *follower);

/* Says that a column will be read in one more piece, though not yet. */
void interest_announce(Interest *interest, guint column);

/* Says that a read begins with a piece's first byte, before follower_read(). It needs tables. */
void interest_begin(Interest *interest, Stretch piece);

/* Says that a column is about to be read in the piece of the file, such as a basket, that begins at
 * this slice. Returns the open's reader, which then has just the columns of the interest. */
Reader *follower_read(Follower *follower, guint column, gsize slice);
