/* Only a near miss gets a hint, but any name that begins with @ does. */
#include "tree/hints.h"

#include <errno.h>
#include <string.h>

#include "tree/unlisted.h"
#include "tree/words.h"

/* One slip is allowed for this many letters, besides their case. */
#define LETTERS_PER_SLIP 5

typedef struct {
    char *wish; /* in lower case */
    guint distance;
    const char *name; /* or NULL */
} Nearest;

static void consider(Nearest *nearest, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    guint distance = words_distance(nearest->wish, lower, nearest->distance);
    if (distance < nearest->distance)
        *nearest = (Nearest){nearest->wish, distance, name};
}

/* names may be NULL. */
static const char *find_near(const Names *names, UnlistedScope scope, const char *name,
                             gsize length, gsize slips)
{
    g_autofree char *wish = g_ascii_strdown(name, (gssize)length);
    Nearest nearest = {wish, slips * WORDS_SLIP + 1};
    for (guint i = 0; names && i < names_count(names); i++)
        consider(&nearest, names_at(names, i)->name);
    for (guint i = 0; unlisted_at(i); i++)
        if (unlisted_at(i)->scope & scope && unlisted_at(i)->prefix[1])
            consider(&nearest, unlisted_at(i)->prefix);
    return nearest.name;
}

static void explain_selection(const char *name, UnlistedScope scope, GError **error)
{
    gsize length = strcspn(name, ",");
    const char *near = find_near(NULL, scope, name, length, 2);
    if (scope == UNLISTED_IN_DATASET && g_ascii_isdigit(name[1]))
        tree_complain(error, ENOENT, "write a range as @FIRST-END, such as @0-100");
    else if (near && strncmp(near, name, length) != 0)
        tree_complain(error, ENOENT, "there is no such name; the nearest is %s", near);
    else
        tree_complain(error, ENOENT, "there is no such name here; README.txt has those with @");
}

void hints_in_dataset(const ViewSpec *spec, const Names *names, const char *name, GError **error)
{
    if (*name == '@') {
        if (spec->bank)
            tree_complain(error, ENOENT, "a name with @ stands before the bank");
        else
            explain_selection(name, UNLISTED_IN_DATASET, error);
        return;
    }
    g_autofree char *stem = g_strndup(name, strcspn(name, "."));
    if (spec->bank && !words_check_not_joined(spec->dataset, spec->bank, stem, error))
        return;
    const char *near = *name == '.' ? NULL
                                    : find_near(names, spec->bank ? 0 : UNLISTED_IN_DATASET, name,
                                                strlen(name), strlen(name) / LETTERS_PER_SLIP);
    if (near && !g_str_equal(near, name))
        tree_complain(error, ENOENT, "there is no such name; the nearest is %s", near);
    else
        tree_refuse(error, ENOENT);
}

void hints_in_folder(const char *name, GError **error)
{
    if (unlisted_recall(name, UNLISTED_IN_DATASET) || g_str_equal(name, "banks.txt"))
        tree_complain(error, ENOENT,
                      "this is a directory of files; name one of them first, or all, as in @all/%s",
                      name);
    else if (*name == '@')
        explain_selection(name, UNLISTED_IN_FOLDER, error);
    else
        tree_refuse(error, ENOENT);
}
