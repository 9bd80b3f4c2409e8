/* Finds the source's files, and writes one skim after another. Each uses all threads. */
#include "cli/copy/skim.h"

#include <string.h>

#include "source/inventory.h"
#include "view/hipo/skim.h"

typedef struct {
    Context *context;
    const char *selection; /* without a leading @below */
    SkimTotals totals;
    guint written;
} Skimmer;

static void add_source(const Skimmer *skimmer, const char *path, guint64 size)
{
    g_autofree char *name = source_describe(engine_source(skimmer->context->engine), path);
    outputs_protect(skimmer->context->outputs, name);
    context_advance(skimmer->context, (Progress){.bytes = size});
}

static gboolean write_bytes(gpointer output, guint64 position, gsize length, const guint8 *bytes,
                            GError **error)
{
    return output_write(output, position, length, bytes, error);
}

static gboolean write_dataset(Skimmer *skimmer, Dataset *dataset, const char *name,
                              SkimTotals *totals, GError **error)
{
    Context *context = skimmer->context;
    Output *output = output_new(context->outputs, name, error);
    gboolean ok =
        output &&
        skim_write(dataset, engine_options(context->engine)->threads,
                   (SkimSink){write_bytes, output}, totals, context->caller.cancel, error) &&
        output_publish(output, error);
    g_clear_pointer(&output, output_free);
    return ok;
}

static void report_runs(const Context *context, const char *name, const SkimTotals *totals)
{
    g_autofree char *target = g_build_filename(context->arguments->directory, name, NULL);
    const char *advice =
        context->arguments->merged ? "; a directory as OUT keeps the files apart" : "";
    if (totals->first_run != totals->last_run)
        g_message("%s has several runs, from %d to %d, but clas12root takes one run for a whole "
                  "file%s",
                  target, totals->first_run, totals->last_run, advice);
    else if (totals->files > 1 && totals->files_with_run < totals->files)
        g_message("%s may have several runs, as some of its sources gave no event with a run "
                  "number%s",
                  target, advice);
}

/* path leads to events.hipo, and name is below the directory of the outputs. */
static gboolean skim_one(Skimmer *skimmer, const char *path, const char *name, GError **error)
{
    Context *context = skimmer->context;
    if (!outputs_check(context->outputs, name, error))
        return FALSE;
    g_autoptr(TreePath) found = tree_resolve(context->tree, &context->caller, path, error);
    ViewSpec spec;
    if (!found || !tree_specify(context->tree, &context->caller, found, &spec, error))
        return FALSE;
    g_autoptr(Dataset) dataset = spec.dataset;
    SkimTotals totals;
    if (!write_dataset(skimmer, dataset, name, &totals, error))
        return FALSE;

    report_runs(context, name, &totals);
    skimmer->written++;
    skimmer->totals.events_in += totals.events_in;
    skimmer->totals.bytes_in += totals.bytes_in;
    skimmer->totals.events_out += totals.events_out;
    skimmer->totals.bytes_out += totals.bytes_out;
    return TRUE;
}

/* dataset is a path in the tree. */
static void skim_or_report(Skimmer *skimmer, const char *dataset, const char *name)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = g_build_path("/", dataset, skimmer->selection, "events.hipo", NULL);
    if (!skim_one(skimmer, path, name, &error))
        context_report(skimmer->context, path, error);
    context_advance(skimmer->context, (Progress){.files_done = 1});
}

/* Each file is skimmed by itself, where a position in their chain would name another event. */
static gboolean check_no_positions(const char *selection, GError **error)
{
    return !g_regex_match_simple("(^|/)@pick,|(^|/)@(all|below)/(.*/)?@([0-9]|parts)", selection,
                                 G_REGEX_RAW, 0) ||
           status_fail(error, STATUS_USAGE,
                       "%s counts events, but a directory as OUT gets each file by itself; give "
                       "an OUT that ends in .hipo, or one file as SOURCE",
                       selection);
}

static gboolean skim_directory(Skimmer *skimmer, gboolean is_deep, GError **error)
{
    Context *context = skimmer->context;
    const char *merged = context->arguments->merged;
    const char *match = context->arguments->options.match;
    g_autoptr(Inventory) inventory = inventory_take(engine_source(context->engine), "", match,
                                                    is_deep, context->caller.cancel, error);
    if (!inventory)
        return FALSE;
    for (guint i = 0; i < inventory->faults->len; i++)
        context_report(context, "", inventory->faults->pdata[i]);
    const GPtrArray *files = inventory->files;
    if (files->len == 0) {
        g_autofree char *location = source_describe(engine_source(context->engine), "");
        g_autofree char *why = inventory_explain(inventory, match);
        return status_fail(error, STATUS_SOURCE, "%s: %s", location, why);
    }
    if (!merged && files->len > 1 && !check_no_positions(context->arguments->paths[0], error))
        return FALSE;
    for (guint i = 0; i < files->len; i++) {
        const SourceEntry *entry = files->pdata[i];
        add_source(skimmer, entry->name, entry->stat.size);
    }

    context_advance(context, (Progress){.files = merged ? 1 : files->len});
    if (merged)
        skim_or_report(skimmer, is_deep ? "@below" : "@all", merged);
    for (guint i = 0; !merged && i < files->len; i++) {
        const SourceEntry *entry = files->pdata[i];
        skim_or_report(skimmer, entry->name, entry->name);
    }
    return TRUE;
}

/* A key in S3 is not encoded. */
static char *name_of(const char *location)
{
    g_autofree char *name = g_path_get_basename(location);
    gboolean is_encoded = source_is_url(location) && !g_str_has_prefix(location, "s3:");
    char *decoded = is_encoded ? g_uri_unescape_string(name, "/") : NULL;
    return decoded ? decoded : g_steal_pointer(&name);
}

static gboolean skim_source(Skimmer *skimmer, GError **error)
{
    Context *context = skimmer->context;
    const char *rest = skimmer->selection + strcspn(skimmer->selection, "/");
    gboolean is_deep = rest - skimmer->selection == strlen("@below") &&
                       g_str_has_prefix(skimmer->selection, "@below");
    if (is_deep)
        skimmer->selection = rest;
    if (tree_root(context->tree)->kind == TREE_FOLDER)
        return skim_directory(skimmer, is_deep, error);

    Source *source = engine_source(context->engine);
    SourceStat stat;
    if (!source_stat(source, "", &stat, context->caller.cancel, error))
        return FALSE;
    add_source(skimmer, "", stat.size);
    context_advance(context, (Progress){.files = 1});
    g_autofree char *location = source_describe(source, "");
    g_autofree char *name = name_of(location);
    skim_or_report(skimmer, "", context->arguments->merged ? context->arguments->merged : name);
    return TRUE;
}

void skim_files(Context *context)
{
    Skimmer skimmer = {context, context->arguments->paths[0]};
    g_autoptr(GError) error = NULL;
    if (!skim_source(&skimmer, &error))
        context_report(context, "", error);
    else if (skimmer.written > 0)
        g_message("wrote %u of %u file%s: %" G_GUINT64_FORMAT " events in %" G_GUINT64_FORMAT
                  " bytes, from %" G_GUINT64_FORMAT " events in %" G_GUINT64_FORMAT " bytes",
                  skimmer.written, context->progress.files, context->progress.files == 1 ? "" : "s",
                  skimmer.totals.events_out, skimmer.totals.bytes_out, skimmer.totals.events_in,
                  skimmer.totals.bytes_in);
}
