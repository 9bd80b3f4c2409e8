/* Filters and sorts listings, and goes through a tree depth first. */
#include "source/inventory.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "source/backend.h"

typedef struct {
    Source *source;
    const char *top;
    const char *match;
    gboolean deep;
    Cancel *cancel;
    GHashTable *entered; /* from a directory's identity to its name */
    GPtrArray *pending;  /* SourceEntry, named from top; the last is the next */
    Inventory *inventory;
} Search;

/* Compares the numbers that both texts begin with, and steps over them. */
static int compare_numbers(const char **a, const char **b)
{
    const char *left = *a + strspn(*a, "0");
    const char *right = *b + strspn(*b, "0");
    gsize left_length = strspn(left, G_CSET_DIGITS);
    gsize right_length = strspn(right, G_CSET_DIGITS);
    *a = left + left_length;
    *b = right + right_length;
    if (left_length != right_length)
        return left_length < right_length ? -1 : 1;
    return memcmp(left, right, left_length);
}

/* By bytes, but numbers by their value. strverscmp() would put run_010 before run_9. */
static int in_natural_order(gconstpointer left, gconstpointer right)
{
    const char *left_name = (*(SourceEntry *const *)left)->name;
    const char *right_name = (*(SourceEntry *const *)right)->name;
    int order = 0;
    for (const char *a = left_name, *b = right_name; order == 0 && (*a || *b);)
        order = g_ascii_isdigit(*a) && g_ascii_isdigit(*b) ? compare_numbers(&a, &b)
                                                           : (guchar)*a++ - (guchar)*b++;
    return order ? order : strcmp(left_name, right_name);
}

static const char *last_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static gboolean matches(const char *match, const char *name)
{
    if (!match || fnmatch(match, name, 0) == 0)
        return TRUE;
    g_autofree char *first_part = g_strndup(name, source_length_without_part(name));
    return fnmatch(match, first_part, 0) == 0;
}

gboolean inventory_admits(const Source *source, const char *match, const char *name)
{
    return source_takes_for_hipo(source, name) && matches(match, name);
}

static gboolean is_unmatched(const SourceEntry *entry, const char *match)
{
    return entry->stat.kind != SOURCE_DIRECTORY && !matches(match, last_name(entry->name));
}

static void prefix_location(const Source *source, const char *path, GError **error)
{
    g_autofree char *location = source_describe(source, path);
    g_prefix_error(error, "%s: ", location);
}

GPtrArray *inventory_list(Source *source, const char *path, const char *match, gboolean stat_files,
                          Cancel *cancel, GError **error)
{
    /* Only a stat tells a directory with a HIPO name from a file that match hides. */
    GPtrArray *entries = source_list(source, path, stat_files || match, cancel, error);
    if (!entries) {
        prefix_location(source, path, error);
        return NULL;
    }
    for (guint i = entries->len; i-- > 0;)
        if (is_unmatched(entries->pdata[i], match))
            g_ptr_array_remove_index_fast(entries, i);
    g_ptr_array_sort(entries, in_natural_order);
    return entries;
}

static char *describe(const Search *search, const char *name)
{
    g_autofree char *path = g_build_path("/", search->top, name, NULL);
    return source_describe(search->source, path);
}

static void skip(const Search *search, const char *name, const char *why)
{
    g_autofree char *location = describe(search, name);
    g_ptr_array_add(search->inventory->skipped, g_strconcat(location, ": ", why, NULL));
}

/* As in a shell, it takes a glob that begins with a dot to match such a file. */
static gboolean is_hidden(const Search *search, const SourceEntry *entry)
{
    return *entry->name == '.' &&
           (entry->stat.kind == SOURCE_DIRECTORY || !search->match || *search->match != '.');
}

static gboolean read_directory(Search *search, const char *name, GError **error)
{
    g_autofree char *path = g_build_path("/", search->top, name, NULL);
    g_autoptr(GPtrArray) entries =
        inventory_list(search->source, path, NULL, TRUE, search->cancel, error);
    if (!entries)
        return FALSE;
    if (entries->len > 0)
        source_listing_add(search->inventory->directories, name)->stat.identity =
            ((SourceEntry *)entries->pdata[0])->directory;
    for (guint i = entries->len; i-- > 0;) {
        const SourceEntry *entry = entries->pdata[i];
        g_autofree char *from_top = g_build_path("/", name, entry->name, NULL);
        if (is_hidden(search, entry))
            skip(search, from_top, "its name begins with a dot");
        else if (entry->stat.kind == SOURCE_DIRECTORY && !search->deep)
            search->inventory->unvisited++;
        else
            source_listing_add(search->pending, from_top)->stat = entry->stat;
    }
    return TRUE;
}

static gboolean is_first_visit(Search *search, const char *name, const Digest *identity)
{
    const char *earlier = g_hash_table_lookup(search->entered, identity);
    if (!earlier)
        return g_hash_table_insert(search->entered, g_memdup2(identity, sizeof *identity),
                                   g_strdup(name));
    g_autofree char *location = describe(search, earlier);
    g_autofree char *why = g_strconcat("it is the same directory as ", location, NULL);
    skip(search, name, why);
    return FALSE;
}

static void enter(Search *search, const SourceEntry *entry)
{
    guint depth = 1;
    for (const char *at = entry->name; *at; at++)
        depth += *at == '/';
    GError *fault = NULL;
    if (depth > INVENTORY_MAX_DEPTH) {
        g_autofree char *location = describe(search, entry->name);
        g_set_error(&fault, SOURCE_ERROR, EIO,
                    "%s: it lies deeper than the limit of %d directories", location,
                    INVENTORY_MAX_DEPTH);
    } else if (is_first_visit(search, entry->name, &entry->stat.identity)) {
        read_directory(search, entry->name, &fault);
    }
    if (fault)
        g_ptr_array_add(search->inventory->faults, fault);
}

static gboolean begin_with_given(Search *search, GError **error)
{
    g_autoptr(GPtrArray) given =
        search->source->backend->list_given(search->source, search->cancel, error);
    while (given && given->len > 0)
        g_ptr_array_add(search->pending, g_ptr_array_steal_index(given, given->len - 1));
    return given != NULL;
}

static gboolean begin(Search *search, GError **error)
{
    if (!*search->top && search->source->backend->list_given)
        return begin_with_given(search, error);
    SourceStat stat;
    if (search->deep) {
        if (!source_stat(search->source, search->top, &stat, search->cancel, error)) {
            prefix_location(search->source, search->top, error);
            return FALSE;
        }
        is_first_visit(search, "", &stat.identity);
    }
    return read_directory(search, "", error);
}

static void take_next(Search *search)
{
    SourceEntry *entry = g_ptr_array_steal_index(search->pending, search->pending->len - 1);
    if (is_unmatched(entry, search->match)) {
        search->inventory->unmatched++;
    } else {
        search->inventory->mtime = later_time(search->inventory->mtime, entry->stat.mtime);
        if (entry->stat.kind == SOURCE_DIRECTORY)
            enter(search, entry);
        else
            g_ptr_array_add(search->inventory->files, g_steal_pointer(&entry));
    }
    g_clear_pointer(&entry, source_entry_free);
}

Inventory *inventory_take(Source *source, const char *path, const char *match, gboolean deep,
                          Cancel *cancel, GError **error)
{
    g_autoptr(Inventory) inventory = g_new(Inventory, 1);
    *inventory = (Inventory){
        .files = source_listing_new(),
        .directories = source_listing_new(),
        .faults = g_ptr_array_new_with_free_func((GDestroyNotify)g_error_free),
        .skipped = g_ptr_array_new_with_free_func(g_free),
    };
    g_autoptr(GHashTable) entered =
        g_hash_table_new_full(digest_hash, digest_equal, g_free, g_free);
    g_autoptr(GPtrArray) pending = source_listing_new();
    Search search = {source, path, match, deep, cancel, entered, pending, inventory};
    if (!begin(&search, error))
        return NULL;
    while (pending->len > 0) {
        take_next(&search);
        if (cancel_is_requested(cancel)) {
            source_fail(error, EINTR);
            return NULL;
        }
    }
    return g_steal_pointer(&inventory);
}

void inventory_free(Inventory *inventory)
{
    g_ptr_array_unref(inventory->files);
    g_ptr_array_unref(inventory->directories);
    g_ptr_array_unref(inventory->faults);
    g_ptr_array_unref(inventory->skipped);
    g_free(inventory);
}

char *inventory_explain(const Inventory *inventory, const char *match)
{
    if (inventory->unmatched > 0)
        return g_strdup_printf("match=%s admits none of its HIPO files (%u); the glob must fit a "
                               "file's whole name, without its directory, as '*5038*' does",
                               match, inventory->unmatched);
    if (inventory->unvisited > 0)
        return g_strdup("it holds no HIPO file itself; @below takes those of its subdirectories");
    return g_strdup("no file in it has a HIPO name; the option names= says which do, as in "
                    "names='*.h5'");
}
