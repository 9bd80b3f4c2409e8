/* The pass that verifies each record, and the list of what it drops. */
#include "engine/scan/salvage.h"

#include "engine/scan/pass.h"

typedef struct {
    const SliceList *all;
    GArray *sound; /* Slice */
} Salvage;

static void clear_drop(gpointer drop)
{
    g_free(((DatasetDrop *)drop)->cause);
}

static void drop(const SliceList *all, guint member, DatasetDrop dropped)
{
    DatasetFile *file = &g_array_index(all->summary.files, DatasetFile, member);
    if (!file->dropped) {
        GArray *drops = g_array_new(FALSE, FALSE, sizeof(DatasetDrop));
        g_array_set_clear_func(drops, clear_drop);
        file->dropped = drops;
    }
    g_array_append_val((GArray *)file->dropped, dropped);
    file->complete = FALSE;
}

static gboolean keep_record(gpointer data, gsize slice, G_GNUC_UNUSED const Block *block,
                            G_GNUC_UNUSED GError **error)
{
    Salvage *salvage = data;
    g_array_append_val(salvage->sound, salvage->all->slices[slice]);
    return TRUE;
}

static void drop_record(gpointer data, gsize index, const GError *damage)
{
    const SliceList *all = ((Salvage *)data)->all;
    const Slice *slice = &all->slices[index];
    const HipoRecordInfo *info = slices_record(all, index);
    const char *cause = file_cause(slices_file(all, index)->name, damage);
    drop(all, slice->member,
         (DatasetDrop){slice->record, info->position, info->events, g_strdup(cause)});
}

static void drop_ends(const SliceList *all)
{
    for (guint m = 0; m < all->members->len; m++) {
        const Member *member = &g_array_index(all->members, Member, m);
        const HipoOutline *outline = member->file ? member->file->outline : NULL;
        if (!outline)
            drop(all, m, (DatasetDrop){-1, 0, -1, g_strdup(member->fault)});
        else if (outline->cut)
            drop(all, m, (DatasetDrop){-1, outline->cut_position, -1, g_strdup(outline->cut)});
    }
}

SliceList *salvage_slices(Scanner *scanner, const SliceList *all, const Request *hint,
                          Cancel *cancel, GError **error)
{
    g_autoptr(Request) request = request_copy(hint);
    request->index = CONTENT_VERIFIED;
    g_autoptr(GArray) sound = g_array_new(FALSE, FALSE, sizeof(Slice));
    Salvage salvage = {all, sound};
    if (!pass_run(scanner, all, request, &(PassVisitor){keep_record, drop_record, &salvage}, cancel,
                  error))
        return NULL;
    drop_ends(all);

    SliceList *list = slices_replace(all, g_steal_pointer(&sound));
    if (list->n_slices < all->n_slices)
        list->summary.complete = FALSE;
    return list;
}

/* The end of a file goes with its last records. */
static gboolean lies_in(const DatasetFile *file, const DatasetDrop *dropped, const Span *span)
{
    return dropped->record >= 0 || !file->outline || span->end == file->outline->records->len;
}

void salvage_log(const Source *source, const SliceList *list, const Span *span)
{
    guint end = span ? span->member + 1 : list->summary.files->len;
    for (guint m = span ? span->member : 0; m < end; m++) {
        const DatasetFile *file = &g_array_index(list->summary.files, DatasetFile, m);
        for (guint i = 0; file->dropped && i < file->dropped->len; i++) {
            const DatasetDrop *dropped = &g_array_index(file->dropped, DatasetDrop, i);
            g_autofree char *name = source_describe(source, file->path);
            if (!span || lies_in(file, dropped, span))
                g_warning("%s: %s; salvage leaves this out", name, dropped->cause);
        }
    }
}
