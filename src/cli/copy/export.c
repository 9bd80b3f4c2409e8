/* Writes the files of each dataset together. */
#include "cli/copy/export.h"

#include "cli/copy/matches.h"
#include "cli/copy/transfers.h"

/* Reports come last, so that .stats.json tells of the export. */
static int by_dataset(gconstpointer a, gconstpointer b)
{
    const Match *left = *(const Match *const *)a;
    const Match *right = *(const Match *const *)b;
    if (!left->dataset != !right->dataset)
        return left->dataset ? -1 : 1;
    int order = g_strcmp0(left->dataset, right->dataset);
    return order ? order : g_strcmp0(left->path, right->path);
}

/* For each dataset an array of its paths, which it borrows. A path comes once. */
static GPtrArray *group(GPtrArray *matches)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_ptr_array_sort(matches, by_dataset);
    for (guint i = 0; i < matches->len; i++) {
        const Match *match = matches->pdata[i];
        const Match *last = i > 0 ? matches->pdata[i - 1] : NULL;
        if (!last || g_strcmp0(last->dataset, match->dataset) != 0)
            g_ptr_array_add(groups, g_ptr_array_new());
        if (!last || !g_str_equal(last->path, match->path))
            g_ptr_array_add(groups->pdata[groups->len - 1], match->path);
    }
    return groups;
}

static gboolean export_matches(Context *context, GPtrArray *matches, GError **error)
{
    for (guint i = 0; i < matches->len; i++)
        if (!outputs_check(context->outputs, ((const Match *)matches->pdata[i])->path, error))
            return FALSE;
    g_autoptr(GPtrArray) groups = group(matches);
    for (guint i = 0; i < groups->len; i++)
        context_advance(context, (Progress){.files = ((GPtrArray *)groups->pdata[i])->len});
    for (guint i = 0; i < groups->len && transfers_run(context, groups->pdata[i]);)
        i++;
    return TRUE;
}

void export_files(Context *context)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *source = source_describe(engine_source(context->engine), "");
    outputs_protect(context->outputs, source);
    g_autoptr(GPtrArray) matches =
        matches_find(context, (const char *const *)context->arguments->paths, TRUE);
    if (matches && !export_matches(context, matches, &error))
        context_report(context, "", error);
}
