/* A column: values of one type for each row of a table, stored in the file or made up. */
#pragma once

#include <sys/uio.h>

#include "engine/dataset/table.h"

typedef enum {
    COLUMN_VALUES,  /* one of the bank's own */
    COLUMN_ENTRY,   /* int64 for each row: its event */
    COLUMN_ROW,     /* int32 for each row: its number within the event */
    COLUMN_OFFSETS, /* int64 for each event, and one more */
    N_COLUMN_KINDS,
} ColumnKind;

/* Names a column of a bank. */
typedef struct {
    ColumnKind kind;
    guint index; /* in the bank, for COLUMN_VALUES; otherwise 0 */
} ColumnId;

/* Type, length and width. Its name is the file's bytes: neither safe nor unique. */
const HipoColumn *column_type(const HipoSchema *bank, ColumnId id);

/* The part of a record's blocks that it comes from. No bank means that it needs no record. No block
 * has the part of a joined column, so that one is only for column_set_add(). */
BankPart column_part(const HipoSchema *bank, ColumnId id);

/* Each BankPart that reading it takes: that one or, for a joined column, all that it draws on. */
GArray *column_inputs(const HipoSchema *bank, ColumnId id);

/* Adds it to a hint for table_count(). */
void column_hint(Request *hint, const HipoSchema *bank, ColumnId id);

/* reader.h makes these. */
typedef struct {
    const HipoColumn *type;
    guint64 rows;
    const Table *table;
    ColumnId id;

    /* The rest is private. */
    uid_t user;
    struct Readahead *readahead;
    struct StoredColumn *stored; /* or NULL */
    guint64 rows_read;           /* atomic */
    gint is_noted;               /* atomic */
} Column;

/* Copies rows, which must exist. out need not be aligned. Several threads may read at once. */
gboolean column_read(Column *column, guint64 first, guint64 count, guint8 *out, Cancel *cancel,
                     GError **error);

/* Tells a loop over parts of it. Reading does that, so call it only for a column without rows. */
void column_note_in_loop(const Column *column, gboolean is_at_end);

#define LOAN_MAX_PIECES 128

/* Rows that are shown where they lie in memory. It holds pins, so the rules of cache.h apply. */
typedef struct {
    struct iovec pieces[LOAN_MAX_PIECES];
    guint n_pieces;

    /* The rest is private. */
    Cache *cache;
    Block *blocks[LOAN_MAX_PIECES];
} Loan;

/* Fills the loan if the memory has all these rows as they are, which spares a copy. Never waits. */
gboolean column_lend(Column *column, guint64 first, guint64 count, Loan *loan);
void loan_clear(Loan *loan);
