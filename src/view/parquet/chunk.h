/* A column chunk: the rows of one column in one row group, as a run of data pages. */
#pragma once

#include "engine/dataset/reader.h"
#include "view/range.h"

/* Parquet's enum Encoding. */
enum {
    PARQUET_PLAIN = 0,
    PARQUET_RLE = 3,
};

typedef struct Chunk {
    const Table *table;
    ColumnId id;
    const HipoColumn *column;
    gsize first_slice;
    gsize end_slice;
    guint64 first_row;
    guint64 rows;

    /* Where the rows of each event are a list: as in a Census, and the table of _events. */
    const guint64 *filled; /* otherwise NULL */
    const Table *events;

    /* For a caller that has the values itself, in place of a reader; or NULL. */
    gboolean (*read_values)(const struct Chunk *chunk, Range range, GError **error);
    gconstpointer data;
} Chunk;

/* In how many lists a value lies. That is its highest level of either kind, and their bits. */
static inline guint chunk_depth(const Chunk *chunk)
{
    return (chunk->filled != NULL) + (chunk->column->is_array != FALSE);
}

/* Its values and its empty lists. */
guint64 chunk_levels(const Chunk *chunk);

/* Bytes of one value and of one row's values in Parquet, whose smallest integer takes four. */
guint chunk_value_size(const HipoColumn *column);
guint64 chunk_row_size(const HipoColumn *column);

guint64 chunk_size(const Chunk *chunk);

/* Fills a range, which lies within the chunk. The column joins the reader. */
gboolean chunk_read(const Chunk *chunk, Reader *reader, Range range, Cancel *cancel,
                    GError **error);
