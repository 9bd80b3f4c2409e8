/* Cutting the records of a dataset into spans, and making a dataset of each. */
#include "engine/catalog/parts.h"

#include "engine/catalog/catalog_private.h"
#include "engine/core/error.h"

typedef struct {
    Dataset *parent;
    guint64 number; /* the size of a cut's parts, or which part */
    Digest id;
} Cutting;

/* A file that is cut short always has a part, so that no loop passes over it in silence. */
static void add_spans(GArray *spans, const SliceList *list, guint32 member, gsize *slice,
                      guint64 size)
{
    const File *file = g_array_index(list->members, Member, member).file;
    guint before = spans->len;
    for (guint64 bytes = size; *slice < list->n_slices && list->slices[*slice].member == member;
         ++*slice) {
        guint32 record = list->slices[*slice].record;
        if (bytes >= size) {
            g_array_append_vals(spans, &(Span){member, record}, 1);
            bytes = 0;
        }
        bytes += slices_record(list, *slice)->length;
        g_array_index(spans, Span, spans->len - 1).end = record + 1;
    }
    if (spans->len == before && (!file || file->outline->cut))
        g_array_append_vals(spans, &(Span){member}, 1);
}

static Dataset *load_cut(gpointer data, G_GNUC_UNUSED Dataset *held, G_GNUC_UNUSED gint64 *as_of,
                         G_GNUC_UNUSED Cancel *cancel, GError **error)
{
    const Cutting *cutting = data;
    Dataset *parent = cutting->parent;
    if (parent->members->len == 0) {
        g_set_error(error, ENGINE_ERROR, ENGINE_ERROR_AMBIGUOUS,
                    "%s: there is no HIPO file to cut into parts", parent->location);
        return NULL;
    }
    const SliceList *list = dataset_slices_before_pass(parent, error);
    if (!list)
        return NULL;
    g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
    gsize slice = slices_find(list, dataset_first_member(parent), 0);
    for (guint32 member = dataset_first_member(parent); member < dataset_end_member(parent);
         member++)
        add_spans(spans, list, member, &slice, cutting->number);
    gsize bytes = spans->len * sizeof(Span);
    if (!metadata_can_afford(parent->tools->metadata, bytes, error)) {
        g_prefix_error(error, "%s: ", parent->location);
        return NULL;
    }

    Dataset *cut =
        dataset_derive(parent, &cutting->id, CHOICE_ALL, dictionary_ref(parent->dictionary));
    cut->cut = cut;
    cut->spans = dataset_remember(cut, &cut->spans, g_steal_pointer(&spans), bytes,
                                  (GDestroyNotify)g_array_unref);
    return cut;
}

static Dataset *load_part(gpointer data, G_GNUC_UNUSED Dataset *held, G_GNUC_UNUSED gint64 *as_of,
                          G_GNUC_UNUSED Cancel *cancel, G_GNUC_UNUSED GError **error)
{
    const Cutting *cutting = data;
    Dataset *cut = cutting->parent;
    Choice choice = {.kind = CHOICE_SPAN, .span = g_array_index(cut->spans, Span, cutting->number)};
    Dataset *part = dataset_derive(cut, &cutting->id, choice, dictionary_ref(cut->dictionary));
    part->part = part;
    part->part_number = cutting->number;
    return part;
}

static Dataset *get(Catalog *catalog, Cutting cutting, const char *kind, RegistryLoad load,
                    GError **error)
{
    cutting.id = cutting.parent->id;
    digest_add_text(&cutting.id, kind);
    digest_add_number(&cutting.id, cutting.number);
    return catalog_derived(catalog, cutting.parent, &cutting.id, load, &cutting, NULL, error);
}

Dataset *catalog_parts(Catalog *catalog, Dataset *parent, guint64 size, GError **error)
{
    return get(catalog, (Cutting){parent, size}, "parts", load_cut, error);
}

guint64 parts_count(const Dataset *cut)
{
    return cut->spans->len;
}

Dataset *catalog_part(Catalog *catalog, Dataset *cut, guint64 number)
{
    return get(catalog, (Cutting){cut, number}, "part", load_part, NULL);
}
