/* Data pages of version 1, plain and uncompressed. A page is a header, then for a list the
 * repetition and definition levels, then values. No value is ever null, so other columns need no
 * levels.
 *
 * Where a row of the file is a row of the bank, all but the last page of a chunk have the same
 * number of rows, so a position leads to its page by a division. Where it is an event, the page's
 * size is known only at the end of a slice, and the chunk is a single page. If no event has a row,
 * that page is some 30 bytes, which need no record. */
#include "view/parquet/chunk.h"

#include "view/parquet/levels.h"
#include "view/parquet/thrift.h"
#include "view/values.h"

/* What other writers aim for, and so what readers size their buffers by. */
#define PAGE_VALUE_BYTES (1U << 20)

#define PARQUET_DATA_PAGE 0

/* The parts of a page, in their order. */
typedef struct {
    guint8 head[64]; /* the header, and what opens the repetition levels */
    gsize head_size;
    guint64 repetitions_size;
    guint8 middle[16]; /* what opens the definition levels, or all of them if they are alike */
    gsize middle_size;
    guint64 definitions_size;
    guint64 values_size;
} Page;

guint chunk_value_size(const HipoColumn *column)
{
    return MAX(hipo_type_size(column->type), (guint)sizeof(gint32));
}

guint64 chunk_row_size(const HipoColumn *column)
{
    return (guint64)column->length * chunk_value_size(column);
}

static guint64 rows_per_page(const HipoColumn *column)
{
    return MAX(PAGE_VALUE_BYTES / chunk_row_size(column), 1);
}

/* Levels are runs behind their length in bytes. Here one run holds them all, and data_size bytes
 * of it are still to come. */
static void open_levels(Thrift *out, guint64 run_header, guint64 data_size)
{
    Thrift measure = {0};
    thrift_put_varint(&measure, run_header);
    guint32 size = (guint32)(measure.length + data_size);
    thrift_put_bytes(out, &size, sizeof size);
    thrift_put_varint(out, run_header);
}

/* They come in eights. */
static void open_bit_packed_levels(Thrift *out, guint64 count, guint bits)
{
    guint64 eights = (count + 7) / 8;
    open_levels(out, eights << 1 | 1, eights * bits);
}

static void put_equal_levels(Thrift *out, guint64 count, guint8 level)
{
    open_levels(out, count << 1, sizeof level);
    thrift_put_bytes(out, &level, sizeof level);
}

/* The limit on an array's length keeps a page of one row within the header's 32 bits. The layout
 * checks the others. */
static void put_page_header(Thrift *out, guint64 values, guint64 size)
{
    thrift_begin(out);                     /* PageHeader */
    thrift_i32(out, 1, PARQUET_DATA_PAGE); /* type */
    thrift_i32(out, 2, (gint32)size);      /* uncompressed_page_size */
    thrift_i32(out, 3, (gint32)size);      /* compressed_page_size */
    thrift_struct(out, 5);                 /* data_page_header */
    thrift_i32(out, 1, (gint32)values);    /* num_values */
    thrift_i32(out, 2, PARQUET_PLAIN);     /* encoding */
    thrift_i32(out, 3, PARQUET_RLE);       /* definition_level_encoding */
    thrift_i32(out, 4, PARQUET_RLE);       /* repetition_level_encoding */
    thrift_end(out);
    thrift_end(out);
}

guint64 chunk_levels(const Chunk *chunk)
{
    return chunk->filled
               ? levels_before(chunk, chunk->end_slice) - levels_before(chunk, chunk->first_slice)
               : chunk->rows * chunk->column->length;
}

static void open_repetitions(Thrift *out, const Chunk *chunk, guint64 levels)
{
    if (chunk->filled && chunk->rows == 0)
        put_equal_levels(out, levels, 0);
    else if (chunk_depth(chunk) > 0)
        open_bit_packed_levels(out, levels, chunk_depth(chunk));
}

/* Returns the size of the page. */
static guint64 page_init(Page *page, const Chunk *chunk, guint64 rows)
{
    guint64 levels = chunk->filled ? chunk_levels(chunk) : rows * chunk->column->length;
    guint depth = chunk_depth(chunk);
    *page = (Page){.repetitions_size = rows > 0 ? (levels + 7) / 8 * depth : 0,
                   .values_size = rows * chunk_row_size(chunk->column)};

    Thrift opening = {0};
    Thrift middle = {.bytes = page->middle, .capacity = sizeof page->middle};
    open_repetitions(&opening, chunk, levels);
    if (chunk->filled && rows > 0) {
        open_bit_packed_levels(&middle, levels, depth);
        page->definitions_size = page->repetitions_size;
    } else if (depth > 0) {
        put_equal_levels(&middle, levels, rows > 0);
    }
    page->middle_size = middle.length;
    guint64 after_head =
        page->repetitions_size + page->middle_size + page->definitions_size + page->values_size;

    Thrift head = {.bytes = page->head, .capacity = sizeof page->head};
    put_page_header(&head, levels, opening.length + after_head);
    open_repetitions(&head, chunk, levels);
    page->head_size = head.length;
    return page->head_size + after_head;
}

guint64 chunk_size(const Chunk *chunk)
{
    Page page;
    if (chunk->filled)
        return chunk_levels(chunk) ? page_init(&page, chunk, chunk->rows) : 0;
    guint64 page_rows = rows_per_page(chunk->column);
    guint64 size = chunk->rows / page_rows * page_init(&page, chunk, page_rows);
    if (chunk->rows % page_rows)
        size += page_init(&page, chunk, chunk->rows % page_rows);
    return size;
}

static gboolean read_values(const Chunk *chunk, Column *values, Range range, Cancel *cancel,
                            GError **error)
{
    if (chunk->read_values)
        return chunk->read_values(chunk, range, error);
    guint64 start = chunk->first_row * chunk_row_size(chunk->column) + range.position;
    return values_read(values, chunk_value_size(chunk->column), start, range.length, range.bytes,
                       cancel, error);
}

gboolean chunk_read(const Chunk *chunk, Reader *reader, Range range, Cancel *cancel, GError **error)
{
    Column *values = reader ? reader_column(reader, chunk->table, chunk->id) : NULL;
    Page page;
    guint64 page_rows = chunk->filled ? chunk->rows : rows_per_page(chunk->column);
    guint64 page_size = page_init(&page, chunk, page_rows);
    guint64 row = range.position / page_size * page_rows;

    for (range.position %= page_size; range.length; row += page_rows) {
        g_assert(row <= chunk->rows);
        page_init(&page, chunk, MIN(page_rows, chunk->rows - row));
        range_put(&range, page.head, page.head_size);
        Range repetitions = range_take(&range, page.repetitions_size);
        range_put(&range, page.middle, page.middle_size);
        Range definitions = range_take(&range, page.definitions_size);
        Range part = range_take(&range, page.values_size);
        part.position += row * chunk_row_size(chunk->column);
        if (!levels_fill(chunk, reader, LEVELS_REPETITION, repetitions, cancel, error) ||
            !levels_fill(chunk, reader, LEVELS_DEFINITION, definitions, cancel, error) ||
            !read_values(chunk, values, part, cancel, error))
            return FALSE;
    }
    return TRUE;
}
