/* Where the parts of a Parquet file lie: the magic, each row group's chunks, then the footer. */
#pragma once

#include "engine/dataset/census.h"
#include "view/names.h"
#include "view/parquet/chunk.h"

#define PARQUET_MAGIC "PAR1"
#define PARQUET_MAGIC_SIZE 4

/* In table.parquet, the columns of the one bank are those of the file. In events.parquet, a bank is
 * a list of structs, and _events a struct. */
typedef struct {
    const Table *table;
    const char *name;      /* NULL in table.parquet */
    const guint64 *filled; /* as in a Census; NULL unless it is a list */
    guint n_leaves;
    const struct Leaf *leaves;
} LayoutBank;

/* A column of a bank. */
typedef struct Leaf {
    const LayoutBank *bank;
    ColumnId id;
    const HipoColumn *column;
    const char *name;
} Leaf;

/* Immutable once complete. It follows from the schemas and the row index alone. A run is the chunks
 * of one bank in one group. Runs are numbered in file order: group * n_banks + bank. */
typedef struct {
    const Table *rows; /* which has a row for each of the file's */
    GStringChunk *names;
    gsize names_size;
    guint n_banks;
    LayoutBank *banks;
    guint n_leaves;
    Leaf *leaves;
    gsize n_groups;
    guint64 *group_slices; /* the first slice of each group, and then the end of the last */
    gsize n_runs;
    guint64 *positions; /* of each run, and then of the footer */

    /* See footer_measure(). */
    guint64 *footer_groups; /* where in the footer each group is described, and then their end */
    guint64 footer_size;
} Layout;

/* What this many rows of a bank in a slice of this many events add to a group of table.parquet. */
guint64 layout_weight(const HipoSchema *bank, guint64 rows, guint64 events);

/* The n-th group of table.parquet ends with the slice that brings it to this weight. */
guint64 layout_least_weight(gsize group);

/* Both leave the positions to layout_place(). Without events, each slice of the table is a group.
 */
Layout *layout_of_table(const Table *table, const Table *events);
Layout *layout_of_events(const GPtrArray *tables, const Census *census);
void layout_free(Layout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Layout, layout_free)

/* About how many bytes of memory it takes when it is complete. */
gsize layout_memory(const Layout *layout);

/* Fails for a page that Parquet cannot describe. */
gboolean layout_place(Layout *layout, GError **error);

/* group may be n_groups. */
guint64 layout_first_row(const Layout *layout, gsize group);

Chunk layout_chunk(const Layout *layout, gsize group, const Leaf *leaf);
