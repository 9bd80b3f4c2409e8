/* The view for both ROOT files: sends each part of a read to the head or to a basket. */
#include "view/root/root.h"

#include "engine/core/error.h"
#include "engine/core/shares.h"
#include "hipo/error.h"
#include "view/events.h"
#include "view/interest.h"
#include "view/root/head.h"

/* ROOT reads this much of a basket to learn its size, however short it is. */
#define KEY_READ 128

/* What the opens of one file share. ROOT opens it in each thread, and uproot for each range that it
 * reads, so an open must be cheap. */
typedef struct {
    Layout layout;
    Interest *interest; /* a column for each branch */
    guint64 shape;
} Shared;

typedef struct {
    const Layout *layout;
    Interest *interest;
    Follower *follower;
    guint64 due; /* atomic: where the basket is whose key alone has been read; 0 or SEVERAL_DUE */
} Root;

#define SEVERAL_DUE G_MAXUINT64

static const char stream_key;

static gboolean is_stream(const ViewSpec *spec)
{
    return spec->format == VIEW_STREAM_ROOT;
}

static gconstpointer key_of(const ViewSpec *spec)
{
    return is_stream(spec) ? (gconstpointer)&stream_key : &root_format;
}

static void shared_free(Shared *shared)
{
    root_layout_clear(&shared->layout);
    g_clear_pointer(&shared->interest, interest_free);
    g_free(shared);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Shared, shared_free)

/* The totals show which banks have two rows in an event. That matters only for scalars. */
static gboolean needs_totals(const Dataset *dataset)
{
    const HipoDictionary *banks = dataset_dictionary(dataset);
    for (guint i = 0; i < hipo_dictionary_count(banks); i++)
        if (root_bank_is_single(hipo_dictionary_at(banks, i)))
            return TRUE;
    return FALSE;
}

static gboolean lay_out(Layout *layout, const ViewSpec *spec, Cancel *cancel, GError **error)
{
    Dataset *dataset = spec->dataset;
    g_autoptr(Request) hint = dataset_request(dataset, spec->user);
    if (is_stream(spec)) {
        const Table *events = table_count(dataset, hipo_events_schema(), hint, cancel, error);
        return events && root_layout_init_stream(layout, events, cancel, error);
    }
    g_autofree BankTotal *totals = NULL;
    if (needs_totals(dataset) && !(totals = table_totals(dataset, hint, cancel, error)))
        return FALSE;
    const GPtrArray *tables = events_tables(spec, cancel, error);
    return tables && root_layout_init(layout, tables, totals, error);
}

static gboolean check_memory(const Layout *layout, gsize size, GError **error)
{
    if (size <= share_of(cache_limit(dataset_cache(layout->events->dataset)), SHARE_FOOTER))
        return TRUE;
    g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_MEMORY,
                "%s: its layout needs memory=%" G_GUINT64_FORMAT
                "M; raise that, or select fewer events or banks",
                root_layout_name(layout), (share_memory_for(size, SHARE_FOOTER) >> 20) + 1);
    return FALSE;
}

static Interest *interest_in(const Layout *layout)
{
    g_autofree InterestColumn *columns = g_new(InterestColumn, layout->branches->len);
    for (guint i = 0; i < layout->branches->len; i++) {
        const Branch *branch = root_layout_branch(layout, i);
        columns[i] =
            (InterestColumn){branch->bank, layout->banks[branch->bank_index].table, branch->column};
    }
    return interest_new(layout->events->dataset, columns, layout->branches->len);
}

static guint64 shape_of(const Layout *layout)
{
    Digest kinds = {0};
    for (guint i = 0; i < layout->branches->len; i++)
        digest_add_number(&kinds, root_layout_branch(layout, i)->kind);
    return kinds.low;
}

/* The dataset owns the result. */
static Shared *shared_of(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    Shared *known = dataset_recall(spec->dataset, key_of(spec));
    if (known)
        return known;
    g_autoptr(Shared) shared = g_new0(Shared, 1);
    Layout *layout = &shared->layout;
    if (!lay_out(layout, spec, cancel, error))
        return NULL;
    gsize size = root_layout_memory(layout) + interest_size(layout->branches->len);
    if (!check_memory(layout, size, error))
        return NULL;
    root_head_measure(layout);
    shared->interest = interest_in(layout);
    shared->shape = shape_of(layout);
    return dataset_remember(spec->dataset, key_of(spec), g_steal_pointer(&shared), size,
                            (GDestroyNotify)shared_free);
}

guint64 root_shape(const ViewSpec *spec)
{
    return ((const Shared *)dataset_recall(spec->dataset, key_of(spec)))->shape;
}

/* The layout of stream.root may take a look at one record. */
static gboolean root_size_is_known(const ViewSpec *spec)
{
    if (dataset_recall(spec->dataset, key_of(spec)))
        return TRUE;
    if (is_stream(spec) || !events_are_counted(spec))
        return FALSE;
    g_autofree BankTotal *totals = table_known_totals(spec->dataset);
    return totals || !needs_totals(spec->dataset);
}

static gboolean root_size(const ViewSpec *spec, guint64 *size, Cancel *cancel, GError **error)
{
    const Shared *shared = shared_of(spec, cancel, error);
    if (shared)
        *size = root_layout_file_size(&shared->layout);
    return shared != NULL;
}

static gpointer root_open(const ViewSpec *spec, Cancel *cancel, GError **error)
{
    Shared *shared = shared_of(spec, cancel, error);
    if (!shared)
        return NULL;
    return g_memdup2(
        &(Root){&shared->layout, shared->interest, follower_new(shared->interest, spec)},
        sizeof(Root));
}

static void root_free(gpointer state)
{
    follower_free(((Root *)state)->follower);
    g_free(state);
}

static gboolean put_counted(const Root *root, Out *out, Cancel *cancel, GError **error)
{
    while (out->position < out->end) {
        Basket basket = root_layout_find(root->layout, out->position);
        if (basket.table->rows == 0) {
            basket_put_empty(out, &basket);
        } else if (basket_put_key(out, &basket)) {
            if (out->start == basket.position) /* or else a buffer has just run into it */
                interest_announce(root->interest, basket.index);
        } else {
            if (out->start == basket.position)
                interest_begin(root->interest,
                               (Stretch){basket.index, basket.first_slice, basket.end_slice});
            Reader *reader = follower_read(root->follower, basket.index, basket.first_slice);
            if (!basket_put(out, &basket, reader, cancel, error))
                return FALSE;
        }
    }
    return TRUE;
}

static gboolean refuse_gap(const Layout *layout, GError **error)
{
    g_set_error(error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
                "%s: stream.root was read between its baskets, so not by ROOT: make a copy with "
                "hadd, or read events.root",
                dataset_location(layout->events->dataset));
    return FALSE;
}

/* ROOT reads a basket right after its key. But a parallel TTree::GetEntry reads the key without the
 * lock on its descriptor, so that its threads get each other's bytes. Their reads then interleave.
 */
static gboolean is_collision(Root *root, const Basket *basket, const Out *out)
{
    gboolean is_key = out->start == basket->position && out->end - out->start == KEY_READ &&
                      basket->size != KEY_READ;
    guint64 due = __atomic_exchange_n(&root->due, 0, __ATOMIC_RELAXED);
    if (is_key)
        __atomic_store_n(&root->due, due ? SEVERAL_DUE : out->start, __ATOMIC_RELAXED);
    return !is_key && due && due != out->start;
}

static gboolean refuse_collision(const Layout *layout, GError **error)
{
    g_set_error(
        error, HIPO_ERROR, HIPO_ERROR_UNSUPPORTED,
        "%s: two threads of ROOT collided in stream.root, as in GetEntry or CopyTree after "
        "EnableImplicitMT: call ROOT::DisableImplicitMT() before those, or read events.root",
        dataset_location(layout->events->dataset));
    return FALSE;
}

/* A read must begin in a basket, whose rows are counted now. */
static gboolean put_slot(Root *root, Out *out, Cancel *cancel, GError **error)
{
    if (out->position < root_layout_first_basket(root->layout))
        return refuse_gap(root->layout, error);
    Basket basket = root_layout_find(root->layout, out->position);
    if (out->position - basket.position >= BASKET_MAX_SIZE)
        return refuse_gap(root->layout, error);

    Reader *reader = follower_read(root->follower, basket.index, basket.first_slice);
    g_autofree Table *table = reader_count(reader, basket.branch->bank, basket.first_slice,
                                           basket.end_slice, cancel, error);
    if (!table)
        return FALSE;
    BasketCost cost = basket_cost(basket.branch, FALSE);
    basket.table = table;
    basket.first_event = 0;
    basket.rows = table->rows;
    basket.size = basket_size(&cost, basket.events, basket.rows);
    if (is_collision(root, &basket, out))
        return refuse_collision(root->layout, error);
    if (out->position - basket.position >= MAX(basket.size, KEY_READ))
        return refuse_gap(root->layout, error);
    return basket_check(&basket, error) && basket_put(out, &basket, reader, cancel, error);
}

static gboolean root_read(gpointer state, guint64 position, gsize length, guint8 *bytes,
                          Cancel *cancel, GError **error)
{
    Root *root = state;
    const Layout *layout = root->layout;
    Out out = {.position = position, .start = position, .end = position + length};
    out.bytes = bytes;
    if (position < layout->head_size)
        root_head_put(&out, layout);
    if (!layout->is_stream)
        return put_counted(root, &out, cancel, error);
    if (position >= layout->head_size && !put_slot(root, &out, cancel, error))
        return FALSE;
    out_zeros(&out, out.end - MIN(out.position, out.end));
    return TRUE;
}

const Format root_format = {
    .size_is_known = root_size_is_known,
    .size = root_size,
    .open = root_open,
    .read = root_read,
    .free = root_free,
};
