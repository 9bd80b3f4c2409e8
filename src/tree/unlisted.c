/* The table of the names that are not listed. */
#include "tree/unlisted.h"

#include <errno.h>
#include <string.h>

#include "engine/catalog/catalog.h"
#include "engine/dataset/origin.h"
#include "tree/only.h"
#include "tree/parts.h"
#include "tree/readme.h"
#include "tree/selections.h"
#include "view/json/stats.h"

static Dataset *make_chain(const UnlistedUse *use, GError **error)
{
    return catalog_chain(engine_catalog(use->engine), use->folder, use->caller->cancel, error);
}

static Dataset *make_below(const UnlistedUse *use, GError **error)
{
    return catalog_below(engine_catalog(use->engine), use->folder, use->caller->cancel, error);
}

/* So that a script works when its glob matches one file. */
static Dataset *make_same(const UnlistedUse *use, G_GNUC_UNUSED GError **error)
{
    return dataset_ref(use->dataset);
}

static Dataset *make_nodes(const UnlistedUse *use, GError **error)
{
    return catalog_nodes(engine_catalog(use->engine), use->dataset, use->caller->cancel, error);
}

/* FIRST-END, or the number of one event. */
static gboolean parse_range(const char *text, guint64 *first, guint64 *end)
{
    g_auto(GStrv) ends = g_strsplit(text, "-", 2);
    if (g_strv_length(ends) == 1 &&
        g_ascii_string_to_unsigned(text, 10, 0, G_MAXUINT64 - 1, first, NULL)) {
        *end = *first + 1;
        return TRUE;
    }
    return g_strv_length(ends) == 2 &&
           g_ascii_string_to_unsigned(ends[0], 10, 0, G_MAXUINT64, first, NULL) &&
           g_ascii_string_to_unsigned(ends[1], 10, *first, G_MAXUINT64, end, NULL);
}

static gboolean is_range(const char *text)
{
    return parse_range(text, &(guint64){0}, &(guint64){0});
}

/* A range is clipped to the dataset, but a single event must exist. */
static Dataset *make_range(const UnlistedUse *use, GError **error)
{
    guint64 first = 0;
    guint64 end = 0;
    parse_range(use->argument, &first, &end);
    g_autoptr(Dataset) range = catalog_range(engine_catalog(use->engine), use->dataset, first, end);
    if (strchr(use->argument, '-'))
        return g_steal_pointer(&range);
    const DatasetSummary *summary = dataset_summary(range, use->caller->cancel, error);
    if (summary && summary->events == 0)
        tree_complain(error, ENOENT, "the dataset ends before this event; the first one is @0");
    return summary && summary->events > 0 ? g_steal_pointer(&range) : NULL;
}

static gboolean is_tag(const char *text)
{
    return *text != '+' && g_ascii_string_to_signed(text, 10, G_MININT64, G_MAXINT64, NULL, NULL);
}

static Dataset *make_tag(const UnlistedUse *use, G_GNUC_UNUSED GError **error)
{
    return catalog_tag(engine_catalog(use->engine), use->dataset,
                       g_ascii_strtoll(use->argument, NULL, 10));
}

static gboolean may_see(gpointer data, const char *path)
{
    const UnlistedUse *use = data;
    return caller_check_right(use->caller, engine_source(use->engine), path, SOURCE_READ, NULL);
}

static GBytes *render_stats(const UnlistedUse *use)
{
    return stats_render(use->engine, use->inodes, may_see, (gpointer)use);
}

static GBytes *render_errors(const UnlistedUse *use)
{
    return journal_render(use->journal, JOURNAL_ALL, use->caller);
}

static GBytes *render_failures(const UnlistedUse *use)
{
    return journal_render(use->journal, JOURNAL_FAILURE, use->caller);
}

static GBytes *render_readme(G_GNUC_UNUSED const UnlistedUse *use)
{
    return g_bytes_new_static(readme_text, sizeof readme_text - 1);
}

/* The first that fits counts. */
static const Unlisted table[] = {
    {".stats.json", NULL, UNLISTED_IN_ROOT, TREE_REPORT, .render = render_stats,
     .size = STATS_SIZE},
    {".errors.txt", NULL, UNLISTED_IN_ROOT, TREE_REPORT, .render = render_errors},
    {".failures.txt", NULL, UNLISTED_IN_ROOT, TREE_REPORT, .render = render_failures},
    {"README.txt", NULL, UNLISTED_IN_FOLDER | UNLISTED_IN_DATASET, TREE_REPORT,
     .render = render_readme, .size = sizeof readme_text - 1},
    {"dump.txt", NULL, UNLISTED_IN_DATASET, TREE_VIEW, .format = VIEW_DUMP},
    {"events.root", NULL, UNLISTED_IN_DATASET, TREE_VIEW, .format = VIEW_ROOT, .is_direct = TRUE},
    {"stream.root", NULL, UNLISTED_IN_DATASET, TREE_VIEW, .format = VIEW_STREAM_ROOT,
     .is_direct = TRUE},
    {"events.parquet", NULL, UNLISTED_IN_DATASET, TREE_VIEW, .format = VIEW_EVENTS_PARQUET},
    {"events.hipo", NULL, UNLISTED_IN_DATASET, TREE_VIEW, .format = VIEW_HIPO},
    {"@all", NULL, UNLISTED_IN_FOLDER, TREE_DATASET, .make = make_chain},
    {"@below", NULL, UNLISTED_IN_FOLDER, TREE_DATASET, .make = make_below},
    {"@all", NULL, UNLISTED_IN_DATASET, TREE_DATASET, .make = make_same},
    {"@nodes", NULL, UNLISTED_IN_DATASET, TREE_BANKS, .make = make_nodes, .takes_a_pass = TRUE},
    {"@tag", is_tag, UNLISTED_IN_DATASET, TREE_DATASET, .make = make_tag},
    {"@only", only_takes, UNLISTED_IN_DATASET, TREE_DATASET, .make = only_make,
     .names_banks = TRUE},
    {"@filled", NULL, UNLISTED_IN_DATASET, TREE_DATASET, .make = only_make_filled,
     .takes_a_pass = TRUE},
    {"@where", only_takes, UNLISTED_IN_DATASET, TREE_DATASET, .make = selections_make_where,
     .names_banks = TRUE},
    {"@skim", only_takes, UNLISTED_IN_DATASET, TREE_DATASET, .make = selections_make_skim,
     .names_banks = TRUE},
    {"@pick", only_takes, UNLISTED_IN_DATASET, TREE_DATASET, .make = selections_make_pick},
    {"@runs", only_takes, UNLISTED_IN_DATASET, TREE_DATASET, .make = selections_make_runs},
    {"@parts", only_takes, UNLISTED_IN_DATASET, TREE_PARTS, .make = parts_make},
    {"@joined", NULL, UNLISTED_IN_DATASET, TREE_DATASET, .make = selections_make_joined},
    {"@join", only_takes, UNLISTED_IN_DATASET, TREE_DATASET, .make = selections_make_join,
     .names_banks = TRUE},
    {"_origin", NULL, UNLISTED_IN_DATASET, TREE_BANK, .bank = origin_schema},
    {"@", is_range, UNLISTED_IN_DATASET, TREE_DATASET, .make = make_range},
};

const Unlisted *unlisted_at(guint index)
{
    return index < G_N_ELEMENTS(table) ? &table[index] : NULL;
}

/* Without those in front that the row's own spelling lacks. */
static const char *without_underscores(const Unlisted *row, const char *name)
{
    gsize underscores = strspn(name, "_");
    return name + underscores - MIN(underscores, strspn(row->prefix, "_"));
}

const char *unlisted_argument(const Unlisted *unlisted, const char *name)
{
    return without_underscores(unlisted, name) + strlen(unlisted->prefix);
}

const Unlisted *unlisted_recall(const char *name, UnlistedScope scopes)
{
    for (const Unlisted *row = table; row < table + G_N_ELEMENTS(table); row++) {
        if (!(row->scope & scopes) ||
            !g_str_has_prefix(without_underscores(row, name), row->prefix))
            continue;
        const char *argument = unlisted_argument(row, name);
        if (row->takes ? row->takes(argument) : !*argument)
            return row;
    }
    return NULL;
}

const Unlisted *unlisted_find(const char *name, UnlistedScope scopes, NameIsTakenFunc is_taken,
                              gpointer data)
{
    const Unlisted *row = unlisted_recall(name, scopes);
    for (const char *shorter = row ? without_underscores(row, name) : name; shorter > name;
         shorter--)
        if (!is_taken(data, shorter))
            return NULL;
    return row;
}
