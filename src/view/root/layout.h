/* Where each basket lies. The file is a head, and then for each cluster a basket of each branch.
 *
 * In that order a copy of the file, like a loop over its entries, goes through the records once.
 * Positions are held for each bank and not for each branch; the rest is arithmetic. In stream.root
 * no size is known, so each basket has a slot that would hold any.
 *
 * ROOT loads the place of every basket, in every thread, which limits their number. Most banks have
 * no rows, and should not use that up. So they are idle: their baskets come last, and may each span
 * several clusters. */
#pragma once

#include "view/root/basket.h"

/* What the layout adds to a branch. */
typedef struct {
    BasketCost cost;
    BasketCost before;   /* of the earlier branches of its bank */
    guint64 bytes;       /* of all its baskets, or 0 in stream.root */
    guint64 description; /* where its TBranch begins, counted from the first; see ttree_measure() */
    guint64 leaf;        /* and its TLeaf */
    guint first_alike;   /* the first branch of the same type */
} BranchPlan;

typedef enum {
    GRID_BUSY, /* its spans are the tree's clusters */
    GRID_IDLE,
    N_GRIDS,
} GridKind;

/* The banks whose baskets span the same events. */
typedef struct {
    guint *banks; /* their indices */
    guint n_banks;
    guint n_branches;
    gsize n_spans;
    gsize *first_slices; /* of each span, and then the number of slices */
    guint64 *starts;     /* of each bank in each span, and then their end; from the first basket */
} Grid;

typedef struct {
    const Table *table; /* NULL in stream.root */
    GridKind grid;
    guint rank; /* among the banks of that */
    guint first_branch;
    guint n_branches;
    BasketCost cost; /* of all of them */
} LayoutBank;

typedef struct {
    gboolean is_stream;
    const Table *events; /* that of _events */
    GArray *branches;    /* Branch */
    BranchPlan *plans;   /* for each branch, and one more for the end of their descriptions */
    LayoutBank *banks;   /* those of the dictionary, and _events */
    guint n_banks;
    Grid grids[N_GRIDS];
    guint64 head_size; /* left for the caller to set */
} Layout;

/* For events.root. tables are from events_tables(), and totals are as for root_branches_new().
 * Fails where ROOT could not read the result. */
gboolean root_layout_init(Layout *layout, const GPtrArray *tables, const BankTotal *totals,
                          GError **error);

/* For stream.root. Of a large dataset it reads one record, and takes the banks without rows there
 * for idle. Fails where the baskets would be too long. */
gboolean root_layout_init_stream(Layout *layout, const Table *events, Cancel *cancel,
                                 GError **error);

/* Also after a failure, or for one that is {0}. */
void root_layout_clear(Layout *layout);

/* About how many bytes of memory it takes. */
gsize root_layout_memory(const Layout *layout);

guint64 root_layout_first_basket(const Layout *layout);
guint64 root_layout_file_size(const Layout *layout);

static inline const char *root_layout_name(const Layout *layout)
{
    return layout->is_stream ? "stream.root" : "events.root";
}

static inline const Branch *root_layout_branch(const Layout *layout, guint branch)
{
    return &g_array_index(layout->branches, Branch, branch);
}

static inline const Grid *root_layout_grid(const Layout *layout, guint branch)
{
    return &layout->grids[layout->banks[root_layout_branch(layout, branch)->bank_index].grid];
}

/* span may be n_spans. */
static inline guint64 root_layout_first_event(const Layout *layout, const Grid *grid, gsize span)
{
    return layout->events->slice_rows[grid->first_slices[span]];
}

/* In stream.root it has no table, rows or size yet. */
Basket root_layout_basket(const Layout *layout, gsize span, guint branch);

/* The basket whose bytes or slot hold a position, which is not before the first. */
Basket root_layout_find(const Layout *layout, guint64 position);
