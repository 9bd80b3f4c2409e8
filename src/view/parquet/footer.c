/* Parquet's FileMetaData. The comments give each field's name in parquet.thrift.
 *
 * There are no statistics: they would need every value before the first byte could be served. */
#include "view/parquet/footer.h"

#include "base/search.h"
#include "hipo/error.h"
#include "view/parquet/thrift.h"

typedef enum {
    PHYSICAL_INT32 = 1,
    PHYSICAL_INT64 = 2,
    PHYSICAL_FLOAT = 4,
    PHYSICAL_DOUBLE = 5,
} PhysicalType;

typedef enum {
    CONVERTED_LIST = 3,
    CONVERTED_UINT_32 = 13,
    CONVERTED_INT_8 = 15,
    CONVERTED_INT_16 = 16,
} ConvertedType;

enum {
    REPETITION_REQUIRED = 0,
    REPETITION_REPEATED = 2,
};

#define CODEC_UNCOMPRESSED 0
#define ROW_GROUPS_FIELD 4 /* of FileMetaData */

/* A list is three nested fields: the column, and two with names that the format prescribes. */
#define LIST_DEPTH 3
#define LIST_NAME "list"
#define LIST_ELEMENT_NAME "element"

static const struct {
    PhysicalType physical;
    ConvertedType converted; /* 0 where the physical type says it all */
} types[] = {
    [HIPO_INT8] = {PHYSICAL_INT32, CONVERTED_INT_8},
    [HIPO_INT16] = {PHYSICAL_INT32, CONVERTED_INT_16},
    [HIPO_INT32] = {PHYSICAL_INT32},
    [HIPO_INT64] = {PHYSICAL_INT64},
    [HIPO_FLOAT32] = {PHYSICAL_FLOAT},
    [HIPO_FLOAT64] = {PHYSICAL_DOUBLE},
    [HIPO_UINT32] = {PHYSICAL_INT32, CONVERTED_UINT_32},
};

static void put_leaf(Thrift *out, const char *name, HipoType type)
{
    thrift_begin(out);                        /* SchemaElement */
    thrift_i32(out, 1, types[type].physical); /* type */
    thrift_i32(out, 3, REPETITION_REQUIRED);  /* repetition_type */
    thrift_string(out, 4, name);              /* name */
    if (types[type].converted) {
        thrift_i32(out, 6, types[type].converted);            /* converted_type */
        thrift_struct(out, 10);                               /* logicalType */
        thrift_struct(out, 10);                               /* INTEGER */
        thrift_i8(out, 1, (gint8)(8 * hipo_type_size(type))); /* bitWidth */
        thrift_bool(out, 2, type != HIPO_UINT32);             /* isSigned */
        thrift_end(out);
        thrift_end(out);
    }
    thrift_end(out);
}

/* Leaves the SchemaElement open. */
static void begin_parent(Thrift *out, const char *name, gint32 repetition, guint children)
{
    thrift_begin(out);
    thrift_i32(out, 3, repetition);       /* repetition_type */
    thrift_string(out, 4, name);          /* name */
    thrift_i32(out, 5, (gint32)children); /* num_children */
}

static void put_struct(Thrift *out, const char *name, guint children)
{
    begin_parent(out, name, REPETITION_REQUIRED, children);
    thrift_end(out);
}

/* Its element follows. */
static void put_list(Thrift *out, const char *name)
{
    begin_parent(out, name, REPETITION_REQUIRED, 1);
    thrift_i32(out, 6, CONVERTED_LIST); /* converted_type */
    thrift_struct(out, 10);             /* logicalType */
    thrift_struct(out, 3);              /* LIST */
    thrift_end(out);
    thrift_end(out);
    thrift_end(out);

    begin_parent(out, LIST_NAME, REPETITION_REPEATED, 1);
    thrift_end(out);
}

static guint depth_of_column(const Leaf *leaf)
{
    return leaf->column->is_array ? LIST_DEPTH : 1;
}

static guint depth_of_bank(const LayoutBank *bank)
{
    if (!bank->name)
        return 0;
    return bank->filled ? LIST_DEPTH : 1;
}

static void put_bank(Thrift *out, const LayoutBank *bank)
{
    if (bank->filled)
        put_list(out, bank->name);
    if (bank->name)
        put_struct(out, bank->filled ? LIST_ELEMENT_NAME : bank->name, bank->n_leaves);
    for (const Leaf *leaf = bank->leaves; leaf < bank->leaves + bank->n_leaves; leaf++) {
        if (leaf->column->is_array)
            put_list(out, leaf->name);
        put_leaf(out, leaf->column->is_array ? LIST_ELEMENT_NAME : leaf->name, leaf->column->type);
    }
}

static void put_schema(Thrift *out, guint8 field, const Layout *layout)
{
    gsize elements = 1;
    for (guint i = 0; i < layout->n_banks; i++)
        elements += depth_of_bank(&layout->banks[i]);
    for (guint i = 0; i < layout->n_leaves; i++)
        elements += depth_of_column(&layout->leaves[i]);
    thrift_list(out, field, THRIFT_STRUCT, elements);

    guint children = layout->banks->name ? layout->n_banks : layout->n_leaves;
    thrift_begin(out);                    /* SchemaElement of the root */
    thrift_string(out, 4, "schema");      /* name */
    thrift_i32(out, 5, (gint32)children); /* num_children */
    thrift_end(out);

    for (guint i = 0; i < layout->n_banks; i++)
        put_bank(out, &layout->banks[i]);
}

static void put_path(Thrift *out, const char *name, guint depth)
{
    if (depth > 0)
        thrift_put_string(out, name);
    if (depth == LIST_DEPTH) {
        thrift_put_string(out, LIST_NAME);
        thrift_put_string(out, LIST_ELEMENT_NAME);
    }
}

/* Returns the position of the next. */
static gint64 put_chunk(Thrift *out, const Layout *layout, gsize group, const Leaf *leaf,
                        gint64 position)
{
    Chunk chunk = layout_chunk(layout, group, leaf);
    gint64 size = (gint64)chunk_size(&chunk);

    thrift_begin(out);     /* ColumnChunk */
    thrift_i64(out, 2, 0); /* file_offset: no copy of meta_data lies outside the footer */
    thrift_struct(out, 3); /* meta_data */
    thrift_i32(out, 1, types[leaf->column->type].physical); /* type */

    thrift_list(out, 2, THRIFT_I32, 2); /* encodings */
    thrift_put_int(out, PARQUET_PLAIN);
    thrift_put_int(out, PARQUET_RLE);

    guint above = depth_of_bank(leaf->bank);
    thrift_list(out, 3, THRIFT_STRING, above + depth_of_column(leaf)); /* path_in_schema */
    put_path(out, leaf->bank->name, above);
    put_path(out, leaf->name, depth_of_column(leaf));

    thrift_i32(out, 4, CODEC_UNCOMPRESSED);           /* codec */
    thrift_i64(out, 5, (gint64)chunk_levels(&chunk)); /* num_values */
    thrift_i64(out, 6, size);                         /* total_uncompressed_size */
    thrift_i64(out, 7, size);                         /* total_compressed_size */
    thrift_i64(out, 9, position);                     /* data_page_offset */
    thrift_end(out);
    thrift_end(out);
    return position + size;
}

static void put_group(Thrift *out, const Layout *layout, gsize group)
{
    gint64 start = (gint64)layout->positions[group * layout->n_banks];
    gint64 position = start;
    guint64 rows = layout_first_row(layout, group + 1) - layout_first_row(layout, group);

    thrift_begin(out);                                    /* RowGroup */
    thrift_list(out, 1, THRIFT_STRUCT, layout->n_leaves); /* columns */
    for (guint i = 0; i < layout->n_leaves; i++)
        position = put_chunk(out, layout, group, &layout->leaves[i], position);
    thrift_i64(out, 2, position - start); /* total_byte_size */
    thrift_i64(out, 3, (gint64)rows);     /* num_rows */
    thrift_end(out);
}

/* Leaves FileMetaData open, before its first row group. */
static void put_opening(Thrift *out, const Layout *layout)
{
    thrift_begin(out);                              /* FileMetaData */
    thrift_i32(out, 1, 1);                          /* version */
    put_schema(out, 2, layout);                     /* schema */
    thrift_i64(out, 3, (gint64)layout->rows->rows); /* num_rows */
    thrift_list(out, ROW_GROUPS_FIELD, THRIFT_STRUCT, layout->n_groups);
}

static void put_closing(Thrift *out)
{
    /* Without a version, so that machines which run different ones serve the same bytes. */
    thrift_string(out, 6, "hipofs"); /* created_by */
    thrift_end(out);

    guint32 length = (guint32)out->length;
    thrift_put_bytes(out, &length, sizeof length);
    thrift_put_bytes(out, PARQUET_MAGIC, PARQUET_MAGIC_SIZE);
}

gboolean footer_measure(Layout *layout, GError **error)
{
    Thrift out = {0};
    put_opening(&out, layout);
    for (gsize group = 0; group < layout->n_groups; group++) {
        layout->footer_groups[group] = out.length;
        put_group(&out, layout, group);
    }
    layout->footer_groups[layout->n_groups] = out.length;
    put_closing(&out);
    layout->footer_size = out.length;
    if (out.length > G_MAXINT32)
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
                    "the footer would be larger than Parquet allows: select fewer events, or read "
                    "@parts");
    return out.length <= G_MAXINT32;
}

void footer_read(const Layout *layout, Range range)
{
    const guint64 *starts = layout->footer_groups;
    guint64 end = range.position + range.length;
    gsize group = search_part(starts, layout->n_groups + 1, range.position);
    Thrift out = {.bytes = range.bytes, .start = range.position, .capacity = range.length};
    if (range.position < starts[0]) {
        put_opening(&out, layout);
    } else {
        out.length = starts[group];
        out.last_field[out.depth++] = ROW_GROUPS_FIELD;
    }
    for (; group < layout->n_groups && out.length < end; group++)
        put_group(&out, layout, group);
    if (out.length < end)
        put_closing(&out);
}
