/* The names of a cut's parts all have one width, so that they sort as their numbers do. */
#include "tree/parts.h"

#include <errno.h>

#include "base/size.h"
#include "engine/catalog/parts.h"

#define LEAST_WIDTH 6

Dataset *parts_make(const UnlistedUse *use, GError **error)
{
    guint64 size = PARTS_USUAL_SIZE;
    if (*use->argument && (!size_parse(use->argument + 1, &size) || size == 0)) {
        tree_complain(error, ENOENT, "give the size of a part, as in @parts,32M");
        return NULL;
    }
    return catalog_parts(engine_catalog(use->engine), use->dataset, size, error);
}

static int width_of(const Dataset *cut)
{
    int width = g_snprintf(NULL, 0, "%" G_GUINT64_FORMAT, MAX(parts_count(cut), 1) - 1);
    return MAX(width, LEAST_WIDTH);
}

void parts_list(const Dataset *cut, TreeListFunc add, gpointer data)
{
    int width = width_of(cut);
    for (guint64 number = 0; number < parts_count(cut); number++) {
        g_autofree char *name = g_strdup_printf("%0*" G_GUINT64_FORMAT, width, number);
        add(data, name, TRUE);
    }
}

Dataset *parts_find(Engine *engine, Dataset *cut, const char *name, GError **error)
{
    guint64 number = 0;
    if (strlen(name) == (gsize)width_of(cut) &&
        g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT64, &number, NULL) &&
        number < parts_count(cut))
        return catalog_part(engine_catalog(engine), cut, number);
    tree_refuse(error, ENOENT);
    return NULL;
}
