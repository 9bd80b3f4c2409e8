/* Members follow in the order of streamers.c. Those that only a writer uses have ROOT's defaults,
 * which a clone of the tree inherits. The tables are never held: a read makes its part of them. */
#include "view/root/ttree.h"

#include "view/root/streamers.h"

#define TREE_MUST_CLEAN_UP (1U << 3)
#define BRANCH_HOLDS_NO_OBJECTS (1U << 22)

#define DEFAULT_BASKET_SIZE 32000
#define DEFAULT_ENTRY_OFFSETS 1000
#define DEFAULT_ENTRY_LIMIT 1000000000000U
#define DEFAULT_AUTO_FLUSH (-30000000)

typedef struct {
    Out *out;
    const Layout *layout;
    guint64 first_branch; /* its distance from the start of the key */
} Writer;

typedef struct {
    const char *class_name;
    char letter;
} LeafType;

static const LeafType leaf_types[] = {
    [HIPO_INT16] = {"TLeafS", 'S'},   [HIPO_INT32] = {"TLeafI", 'I'},
    [HIPO_UINT32] = {"TLeafI", 'i'},  [HIPO_INT64] = {"TLeafL", 'L'},
    [HIPO_FLOAT32] = {"TLeafF", 'F'}, [HIPO_FLOAT64] = {"TLeafD", 'D'},
};

typedef enum {
    TABLE_SIZES,
    TABLE_POSITIONS,
    TABLE_FIRST_EVENTS,
    TABLE_LAST_EVENTS,
    TABLE_EVENTS,
} TableKind;

static guint64 table_value(const Layout *layout, TableKind kind, guint branch, gsize span)
{
    const Grid *grid = root_layout_grid(layout, branch);
    switch (kind) {
    case TABLE_SIZES:
        return span < grid->n_spans && !layout->is_stream
                   ? root_layout_basket(layout, span, branch).size
                   : 0;
    case TABLE_POSITIONS:
        return span < grid->n_spans ? root_layout_basket(layout, span, branch).position : 0;
    case TABLE_FIRST_EVENTS:
        return root_layout_first_event(layout, grid, span);
    case TABLE_LAST_EVENTS:
        return root_layout_first_event(layout, grid, span + 1) - 1;
    default:
        return root_layout_first_event(layout, grid, span + 1) -
               root_layout_first_event(layout, grid, span);
    }
}

/* A number for each of the first count spans of a branch. */
static inline void put_table(const Writer *writer, TableKind kind, guint branch, gsize count)
{
    Out *out = writer->out;
    gsize width = kind == TABLE_SIZES ? sizeof(guint32) : sizeof(guint64);
    out_8(out, count > 0); /* whether the pointer is set */
    guint64 end = out->position + count * width;
    OutSpan span = out_span(out, count, width);
    out->position += span.first * width;
    for (gsize i = span.first; i < span.end; i++) {
        guint64 value = table_value(writer->layout, kind, branch, i);
        if (kind == TABLE_SIZES)
            out_32(out, (guint32)value);
        else
            out_64(out, value);
    }
    out->position = end;
}

static void put_fill(Out *out)
{
    guint64 mark = out_begin(out, VERSION_ATTRIBUTES);
    out_16(out, 0);    /* no colour */
    out_16(out, 1001); /* solid */
    out_end(out, mark);
}

/* What TTree::Draw hands to its histograms. */
static void put_attributes(Out *out)
{
    guint64 line = out_begin(out, VERSION_ATTRIBUTES);
    out_16(out, 602); /* dark blue */
    out_16(out, 1);   /* solid */
    out_16(out, 1);   /* thin */
    out_end(out, line);
    put_fill(out);
    guint64 marker = out_begin(out, VERSION_ATTRIBUTES);
    out_16(out, 1);          /* black */
    out_16(out, 1);          /* a dot */
    out_32(out, 0x3f800000); /* of size 1.0f */
    out_end(out, marker);
}

static void put_io_features(Out *out)
{
    guint64 mark = out_begin(out, 0);
    out_32(out, CHECKSUM_IO_FEATURES);
    out_8(out, 0);
    out_end(out, mark);
}

static void put_leaf_reference(const Writer *writer, guint branch)
{
    out_reference(writer->out, writer->first_branch + writer->layout->plans[branch].leaf);
}

static void put_leaf(const Writer *writer, guint index, const char *title)
{
    Out *out = writer->out;
    const Layout *layout = writer->layout;
    const Branch *branch = root_layout_branch(layout, index);
    guint size = hipo_type_size(branch->type);

    guint alike = layout->plans[index].first_alike;
    guint64 pointee =
        alike == index
            ? out_begin_pointee(out, leaf_types[branch->type].class_name)
            : out_begin_pointee_like(out, writer->first_branch + layout->plans[alike].leaf);
    guint64 typed = out_begin(out, VERSION_TYPED_LEAF);
    guint64 leaf = out_begin(out, VERSION_LEAF);
    out_named(out, 0, branch->name, title);
    out_32(out, 1);                             /* fLen */
    out_32(out, size);                          /* fLenType */
    out_32(out, 0);                             /* fOffset */
    out_8(out, branch->kind == BRANCH_COUNTER); /* fIsRange */
    out_8(out, branch->type == HIPO_UINT32);    /* fIsUnsigned */
    if (branch->kind == BRANCH_ARRAY)
        put_leaf_reference(writer, branch->counter);
    else
        out_32(out, 0);
    out_end(out, leaf);

    out_zeros(out, size); /* fMinimum */
    /* ROOT sizes its buffers by a counter's fMaximum, so any upper bound will do. */
    if (branch->kind == BRANCH_COUNTER)
        out_32(out, (guint32)branch->most_rows * branch->length);
    else
        out_zeros(out, size);
    out_end(out, typed);
    out_end(out, pointee);
}

static void put_branch_numbers(Out *out, const Layout *layout, guint index)
{
    const Branch *branch = root_layout_branch(layout, index);
    gsize baskets = root_layout_grid(layout, index)->n_spans;
    guint64 events = layout->events->rows;
    guint64 bytes = layout->plans[index].bytes;

    out_32(out, 0); /* fCompress */
    out_32(out, DEFAULT_BASKET_SIZE);
    out_32(out, branch->kind == BRANCH_ARRAY ? DEFAULT_ENTRY_OFFSETS : 0);
    out_32(out, (guint32)baskets); /* fWriteBasket */
    out_64(out, events);           /* fEntryNumber */
    put_io_features(out);
    out_32(out, 0);                    /* fOffset */
    out_32(out, (guint32)baskets + 1); /* fMaxBaskets */
    out_32(out, 0);                    /* fSplitLevel */
    out_64(out, events);               /* fEntries */
    out_64(out, 0);                    /* fFirstEntry */
    out_64(out, bytes);                /* fTotBytes */
    out_64(out, bytes);                /* fZipBytes */
}

/* Returns the position of its leaf. */
static guint64 put_branch(const Writer *writer, guint index)
{
    Out *out = writer->out;
    const Layout *layout = writer->layout;
    const Branch *branch = root_layout_branch(layout, index);
    g_autofree char *leaf_title =
        branch->kind == BRANCH_ARRAY
            ? g_strdup_printf("%s[%s]", branch->name,
                              root_layout_branch(layout, branch->counter)->name)
            : g_strdup(branch->name);
    g_autofree char *title = g_strdup_printf("%s/%c", leaf_title, leaf_types[branch->type].letter);

    /* A class could be named each time, but for each name uproot copies the rest of the tree. */
    guint64 pointee = index == 0 ? out_begin_pointee(out, "TBranch")
                                 : out_begin_pointee_like(out, writer->first_branch);
    guint64 mark = out_begin(out, VERSION_BRANCH);
    out_named(out, BRANCH_HOLDS_NO_OBJECTS, branch->name, title);
    put_fill(out);
    put_branch_numbers(out, layout, index);
    out_end(out, out_begin_array(out, 0)); /* fBranches */
    guint64 leaves = out_begin_array(out, 1);
    guint64 leaf = out->position;
    put_leaf(writer, index, leaf_title);
    out_end(out, leaves);
    out_end(out, out_begin_array(out, 0)); /* fBaskets, those in memory */
    gsize baskets = root_layout_grid(layout, index)->n_spans;
    put_table(writer, TABLE_SIZES, index, baskets + 1);
    put_table(writer, TABLE_FIRST_EVENTS, index, baskets + 1);
    put_table(writer, TABLE_POSITIONS, index, baskets + 1);
    out_string(out, ""); /* fFileName */
    out_end(out, mark);
    out_end(out, pointee);
    return leaf;
}

void ttree_measure(Layout *layout)
{
    Out measure = {0};
    const Writer writer = {&measure, layout, 0};
    guint first_of_type[G_N_ELEMENTS(leaf_types)] = {0};
    for (guint i = layout->branches->len; i-- > 0;)
        first_of_type[root_layout_branch(layout, i)->type] = i;
    for (guint i = 0; i < layout->branches->len; i++) {
        layout->plans[i].first_alike = first_of_type[root_layout_branch(layout, i)->type];
        layout->plans[i].leaf = put_branch(&writer, i);
        layout->plans[i + 1].description = measure.position;
    }
}

static void put_branches_and_leaves(Writer *writer, guint64 key_position)
{
    Out *out = writer->out;
    const BranchPlan *plans = writer->layout->plans;
    guint count = writer->layout->branches->len;

    guint64 branches = out_begin_array(out, count);
    guint64 first = out->position;
    writer->first_branch = first - key_position;
    for (guint i = 0; i < count; i++) {
        guint64 end = first + plans[i + 1].description;
        if (out->position < out->end && end > out->start)
            put_branch(writer, i);
        out->position = end;
    }
    out_end(out, branches);

    guint64 leaves = out_begin_array(out, count);
    for (guint i = 0; i < count; i++)
        put_leaf_reference(writer, i);
    out_end(out, leaves);
}

/* Each cluster but the last is a range of its own. A last range would become an empty cluster in
 * what hadd makes. hadd -O takes fAutoFlush from its first file, so that depends on no data.
 *
 * With no bytes and no fAutoFlush, stream.root gets no TTreeCache. That could prefetch nothing, and
 * would go through the tables of all branches in use for each basket that is read. */
static void put_tree_numbers(const Writer *writer)
{
    Out *out = writer->out;
    const Layout *layout = writer->layout;
    guint64 bytes = layout->is_stream ? 0 : root_layout_file_size(layout) - layout->head_size;
    gint64 auto_flush = layout->is_stream ? 0 : DEFAULT_AUTO_FLUSH;
    guint last = layout->branches->len - 1; /* of _events, whose spans are the clusters */
    gsize ranges = MAX(root_layout_grid(layout, last)->n_spans, 1) - 1;

    out_64(out, layout->events->rows); /* fEntries */
    out_64(out, bytes);                /* fTotBytes */
    out_64(out, bytes);                /* fZipBytes */
    out_64(out, 0);                    /* fSavedBytes */
    out_64(out, bytes);                /* fFlushedBytes */
    out_64(out, 0x3ff0000000000000U);  /* fWeight: 1.0 */
    out_32(out, 0);                    /* fTimerInterval */
    out_32(out, 25);                   /* fScanField */
    out_32(out, 0);                    /* fUpdate */
    out_32(out, DEFAULT_ENTRY_OFFSETS);
    out_32(out, (guint32)ranges);
    out_64(out, DEFAULT_ENTRY_LIMIT); /* fMaxEntries */
    out_64(out, DEFAULT_ENTRY_LIMIT); /* fMaxEntryLoop */
    out_64(out, 0);                   /* fMaxVirtualSize */
    out_64(out, (guint64)-300000000); /* fAutoSave */
    out_64(out, (guint64)auto_flush); /* fAutoFlush */
    out_64(out, 1000000);             /* fEstimate */
    put_table(writer, TABLE_LAST_EVENTS, last, ranges);
    put_table(writer, TABLE_EVENTS, last, ranges);
}

void ttree_put(Out *out, const Layout *layout, guint64 key_position)
{
    Writer writer = {out, layout, 0};
    guint64 mark = out_begin(out, VERSION_TREE);
    out_named(out, TREE_MUST_CLEAN_UP, TREE_NAME, "");
    put_attributes(out);
    put_tree_numbers(&writer);
    put_io_features(out);
    put_branches_and_leaves(&writer, key_position);
    out_zeros(out, 7 * sizeof(guint32)); /* five null pointers and two empty arrays */
    out_end(out, mark);
}
