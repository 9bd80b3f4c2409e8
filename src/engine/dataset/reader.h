/* A reader: columns, of any banks of one dataset, that are read together. They share a readahead,
 * and one inflation of a record serves them all. All functions may be called from any thread. */
#pragma once

#include "engine/dataset/column.h"

typedef struct Reader Reader;

typedef enum {
    READER_FIXED,   /* it gets all its columns before the first read */
    READER_GROWING, /* they join as they are first read, so the first records are kept whole */
    READER_QUERY,   /* the same, and they are all that its caller wants of any bank */
    READER_THREAD,  /* a query whose columns join at any time, beside others on other ranges */
} ReaderKind;

/* This reads nothing. The dataset must outlive the reader. */
Reader *reader_new(Dataset *dataset, uid_t user, ReaderKind kind);

/* A fixed one for a caller that knows what else is to be kept. It copies the request. */
Reader *reader_new_for(Dataset *dataset, uid_t user, const Request *request);

/* One that shares the other's readahead, and so must not outlive it. Its columns are its own. */
Reader *reader_borrow(Reader *lender);

/* Also ends its readahead, and frees its columns. */
void reader_free(Reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reader, reader_free)

/* Adds a column of one of the dataset's tables, unless it has it already. */
Column *reader_column(Reader *reader, const Table *table, ColumnId id);

/* More columns are about to join; see readahead_expect_more(). */
void reader_expect_more(Reader *reader, gsize first, gsize end);

/* The rest reads a few slices at a time, with no count of the others. The slices must be known, as
 * they are after a table_count() of _events, which takes a pass only under a condition or salvage.
 * Composites need a count. */

/* From now on the column is read ahead, or no longer. Add all that are known before reading any. */
void reader_add(Reader *reader, const HipoSchema *bank, ColumnId id);
void reader_remove(Reader *reader, const HipoSchema *bank, ColumnId id);

/* Adds stored columns, as a request has them. */
void reader_add_all(Reader *reader, const ColumnSet *columns);

/* A table of the slices from first up to end, for g_free(). Its rows and events count from 0, but
 * the values of _entry are the dataset's. This reads those records, and moves the readahead. */
Table *reader_count(Reader *reader, const HipoSchema *bank, gsize first, gsize end, Cancel *cancel,
                    GError **error);

/* Gives up the memory of these slices' columns, as far as they lie in one file. */
void reader_give_up(Reader *reader, gsize first, gsize end);

/* A column of such a table, or of any other. It is added, and borrows reader and table. */
Column reader_column_of(Reader *reader, const Table *table, ColumnId id);
