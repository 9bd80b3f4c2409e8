/* Cuts the events into clusters, and plans their baskets. */
#include "view/root/layout.h"

#include "base/search.h"
#include "hipo/error.h"

#include <string.h>

/* A reader goes through a cluster once for each branch, so its records must stay in memory
 * meanwhile. A cluster is therefore one record of the usual size. Small slices are joined, lest
 * keys outweigh values, but only so many: those of a selection may stand for large records. */
#define CLUSTER_BYTES (1U << 20)
#define CLUSTER_SLICES 32

/* ROOT reads 20 bytes for each basket when it opens the tree, and keeps them, in every thread.
 * Beyond these numbers the baskets grow instead. */
static const gsize most_baskets[N_GRIDS] = {[GRID_BUSY] = 3000000, [GRID_IDLE] = 1000000};

/* For stream.root: the stored bytes times the branches. An idle basket then spans 2 GB. */
#define MOST_STREAMED 2e15
#define SLOT ((guint64)1 << 32)

static void add_cost(BasketCost *sum, const BasketCost *cost)
{
    sum->fixed += cost->fixed;
    sum->each_event += cost->each_event;
    sum->each_row += cost->each_row;
    for (guint i = 0; i < N_PACKINGS; i++)
        sum->packed[i] += cost->packed[i];
}

static void begin(Layout *layout, const Table *events, GArray *branches)
{
    layout->events = events;
    layout->branches = branches;
    layout->plans = g_new0(BranchPlan, branches->len + 1);
    layout->n_banks = hipo_dictionary_count(dataset_dictionary(events->dataset)) + 1;
    layout->banks = g_new0(LayoutBank, layout->n_banks);
}

/* The banks have their tables and grids. */
static void place_branches(Layout *layout)
{
    for (guint i = 0; i < layout->branches->len; i++) {
        const Branch *branch = root_layout_branch(layout, i);
        LayoutBank *bank = &layout->banks[branch->bank_index];
        BasketCost cost = layout->is_stream ? (BasketCost){.fixed = SLOT}
                                            : basket_cost(branch, bank->table->rows == 0);
        layout->plans[i] = (BranchPlan){.cost = cost, .before = bank->cost};
        add_cost(&bank->cost, &cost);
        if (bank->n_branches++ == 0)
            bank->first_branch = i;
    }
    for (guint i = 0; i < N_GRIDS; i++)
        layout->grids[i].banks = g_new0(guint, layout->n_banks);
    for (guint i = 0; i < layout->n_banks; i++) {
        Grid *grid = &layout->grids[layout->banks[i].grid];
        layout->banks[i].rank = grid->n_banks;
        grid->banks[grid->n_banks++] = i;
        grid->n_branches += layout->banks[i].n_branches;
    }
}

/* The bytes of its rows, or where those are not counted, of its record as stored. */
static guint64 weigh_slice(const Layout *layout, gsize slice)
{
    if (layout->is_stream)
        return table_stored_bytes(layout->events->dataset, slice);
    guint64 bytes = 0;
    for (guint i = 0; i < layout->n_banks; i++) {
        const Table *table = layout->banks[i].table;
        bytes += table ? table_rows_in(table, slice) * table->bank->row_width : 0;
    }
    return bytes;
}

/* The first slice of each cluster, were there no limit on their number. It has events. */
static GArray *cut_clusters(const Layout *layout)
{
    const guint64 *events = layout->events->slice_rows;
    GArray *firsts = g_array_new(FALSE, FALSE, sizeof(gsize));
    guint64 bytes = CLUSTER_BYTES;
    guint slices = 0;
    for (gsize slice = 0; slice < layout->events->n_slices; slice++) {
        if (events[slice] == events[slice + 1])
            continue;
        if (bytes >= CLUSTER_BYTES || slices == CLUSTER_SLICES) {
            g_array_append_val(firsts, slice);
            bytes = slices = 0;
        }
        bytes += weigh_slice(layout, slice);
        slices++;
    }
    return firsts;
}

/* Joins as many of these cuts as the grid's limit calls for. But the first spans have 1, 1, 2, 4
 * and so on, since a reader goes through its first once more for each branch that it shows. */
static void choose_spans(Layout *layout, GridKind kind, const gsize *cuts, gsize count)
{
    Grid *grid = &layout->grids[kind];
    gsize most = MAX(most_baskets[kind] / MAX(grid->n_branches, 1), 1);
    gsize step = (count + most - 1) / most;
    g_autoptr(GArray) firsts = g_array_new(FALSE, FALSE, sizeof(gsize));
    for (gsize i = 0; i < count; i += CLAMP(i, 1, step))
        g_array_append_val(firsts, cuts[i]);
    grid->n_spans = firsts->len;
    g_array_append_val(firsts, layout->events->n_slices);
    grid->first_slices = g_array_steal(firsts, NULL);
}

static guint64 rows_in(const Table *table, const Grid *grid, gsize span)
{
    const gsize *slices = &grid->first_slices[span];
    return table ? table->slice_rows[slices[1]] - table->slice_rows[slices[0]] : 0;
}

static void place_banks(const Layout *layout, Grid *grid, guint64 position)
{
    guint64 *start = grid->starts = g_new(guint64, grid->n_spans * grid->n_banks + 1);
    *start = position;
    for (gsize span = 0; span < grid->n_spans; span++) {
        for (guint i = 0; i < grid->n_banks; i++, start++) {
            const LayoutBank *bank = &layout->banks[grid->banks[i]];
            start[1] = start[0] + basket_size(&bank->cost, rows_in(layout->events, grid, span),
                                              rows_in(bank->table, grid, span));
        }
    }
}

static guint64 end_of(const Grid *grid)
{
    return grid->starts[grid->n_spans * grid->n_banks];
}

static void place_all(Layout *layout, const GArray *cuts)
{
    Grid *busy = &layout->grids[GRID_BUSY];
    place_branches(layout);
    choose_spans(layout, GRID_BUSY, (const gsize *)cuts->data, cuts->len);
    choose_spans(layout, GRID_IDLE, busy->first_slices, busy->n_spans);
    place_banks(layout, busy, 0);
    place_banks(layout, &layout->grids[GRID_IDLE], end_of(busy));
}

static gboolean sum_baskets(Layout *layout, guint branch, GError **error)
{
    for (gsize span = 0; span < root_layout_grid(layout, branch)->n_spans; span++) {
        Basket basket = root_layout_basket(layout, span, branch);
        if (!basket_check(&basket, error))
            return FALSE;
        layout->plans[branch].bytes += basket.size;
    }
    return TRUE;
}

gboolean root_layout_init(Layout *layout, const GPtrArray *tables, const BankTotal *totals,
                          GError **error)
{
    const Table *events = tables->pdata[tables->len - 1];
    begin(layout, events, root_branches_new(events->dataset, tables, totals));
    for (guint i = 0; i < tables->len; i++) {
        const Table *table = layout->banks[i].table = tables->pdata[i];
        layout->banks[i].grid = table->rows > 0 ? GRID_BUSY : GRID_IDLE;
    }
    g_autoptr(GArray) cuts = cut_clusters(layout);
    place_all(layout, cuts);
    for (guint i = 0; i < layout->branches->len; i++)
        if (!sum_baskets(layout, i, error))
            return FALSE;
    return TRUE;
}

gboolean root_layout_init_stream(Layout *layout, const Table *events, Cancel *cancel,
                                 GError **error)
{
    layout->is_stream = TRUE;
    begin(layout, events, root_branches_new(events->dataset, NULL, NULL));
    guint n_branches = layout->branches->len;
    double bytes = 0;
    gsize largest = 0;
    for (gsize i = 0; i < events->n_slices; i++) {
        bytes += (double)weigh_slice(layout, i);
        largest = weigh_slice(layout, i) > weigh_slice(layout, largest) ? i : largest;
    }
    if (bytes * n_branches > MOST_STREAMED) {
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
                    "%s: a stream.root of %u branches can hold %.0f GB, and here are %.0f: name "
                    "your banks with @only, or make a TChain of each file's stream.root",
                    dataset_location(events->dataset), n_branches, MOST_STREAMED / 1e9 / n_branches,
                    bytes / 1e9);
        return FALSE;
    }

    g_autoptr(GArray) cuts = cut_clusters(layout);
    if ((guint64)cuts->len * n_branches > most_baskets[GRID_BUSY]) {
        g_autofree gboolean *has_rows = table_sample(events->dataset, largest, cancel, error);
        if (!has_rows)
            return FALSE;
        for (guint i = 0; i + 1 < layout->n_banks; i++)
            layout->banks[i].grid = has_rows[i] ? GRID_BUSY : GRID_IDLE;
    }
    place_all(layout, cuts);
    return TRUE;
}

void root_layout_clear(Layout *layout)
{
    g_clear_pointer(&layout->branches, g_array_unref);
    g_free(layout->plans);
    g_free(layout->banks);
    for (guint i = 0; i < N_GRIDS; i++) {
        g_free(layout->grids[i].banks);
        g_free(layout->grids[i].first_slices);
        g_free(layout->grids[i].starts);
    }
}

gsize root_layout_memory(const Layout *layout)
{
    gsize size = layout->n_banks * (sizeof(LayoutBank) + N_GRIDS * sizeof(guint));
    for (const Grid *grid = layout->grids; grid < layout->grids + N_GRIDS; grid++)
        size += grid->n_spans * (sizeof(gsize) + grid->n_banks * sizeof(guint64));
    for (guint i = 0; i < layout->branches->len; i++)
        size += sizeof(Branch) + sizeof(BranchPlan) + strlen(root_layout_branch(layout, i)->name);
    return size;
}

guint64 root_layout_first_basket(const Layout *layout)
{
    return layout->is_stream ? SLOT : layout->head_size;
}

guint64 root_layout_file_size(const Layout *layout)
{
    return root_layout_first_basket(layout) + end_of(&layout->grids[GRID_IDLE]);
}

Basket root_layout_basket(const Layout *layout, gsize span, guint branch)
{
    const BranchPlan *plan = &layout->plans[branch];
    const LayoutBank *bank = &layout->banks[root_layout_branch(layout, branch)->bank_index];
    const Grid *grid = &layout->grids[bank->grid];
    Basket basket = {
        .branch = root_layout_branch(layout, branch),
        .index = branch,
        .position =
            root_layout_first_basket(layout) + grid->starts[span * grid->n_banks + bank->rank],
        .first_slice = grid->first_slices[span],
        .end_slice = grid->first_slices[span + 1],
        .events = rows_in(layout->events, grid, span),
    };
    if (layout->is_stream) {
        basket.position += plan->before.fixed;
        return basket;
    }
    basket.table = bank->table;
    basket.first_event = root_layout_first_event(layout, grid, span);
    basket.first_row = bank->table->slice_rows[basket.first_slice];
    basket.rows = rows_in(bank->table, grid, span);
    basket.position += basket_size(&plan->before, basket.events, basket.rows);
    basket.size = basket_size(&plan->cost, basket.events, basket.rows);
    return basket;
}

/* A position among the baskets of one bank in one span. */
typedef struct {
    guint64 events;
    guint64 rows;
    guint64 position;
} Spot;

static gboolean begins_by(const void *plan, const void *key)
{
    const Spot *spot = key;
    return basket_size(&((const BranchPlan *)plan)->before, spot->events, spot->rows) <=
           spot->position;
}

Basket root_layout_find(const Layout *layout, guint64 position)
{
    position -= root_layout_first_basket(layout);
    const Grid *grid =
        &layout->grids[position < end_of(&layout->grids[GRID_BUSY]) ? GRID_BUSY : GRID_IDLE];
    gsize part = search_part(grid->starts, grid->n_spans * grid->n_banks, position);
    const LayoutBank *bank = &layout->banks[grid->banks[part % grid->n_banks]];
    gsize span = part / grid->n_banks;
    Spot spot = {rows_in(layout->events, grid, span), rows_in(bank->table, grid, span),
                 position - grid->starts[part]};
    gsize begun = search_count_before(&layout->plans[bank->first_branch], bank->n_branches,
                                      sizeof(BranchPlan), begins_by, &spot);
    return root_layout_basket(layout, span, bank->first_branch + (guint)begun - 1);
}
