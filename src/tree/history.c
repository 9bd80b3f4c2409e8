/* Compares each answer with the earlier ones for its path, of which it keeps the latest. */
#include "tree/history.h"

#include "tree/memo.h"
#include "view/root/root.h"

#define PATHS_REMEMBERED 65536
#define SHAPES_REMEMBERED 256

struct History {
    Faults *faults;
    Memo *versions; /* by path: the one that was last served */
    Memo *names;    /* by the path below its file: whether it was last found */
    Memo *shapes;   /* by dictionary: that of the last ROOT file */
};

History *history_new(Engine *engine, Faults *faults)
{
    History *history = g_new(History, 1);
    *history = (History){faults, memo_of_numbers(engine, PATHS_REMEMBERED),
                         memo_of_numbers(engine, PATHS_REMEMBERED),
                         memo_of_numbers(engine, SHAPES_REMEMBERED)};
    return history;
}

void history_free(History *history)
{
    memo_free(history->shapes);
    memo_free(history->names);
    memo_free(history->versions);
    g_free(history);
}

/* Whether the memo has another number. That is replaced only if moves_on. */
static gboolean differs(Memo *memo, Digest key, guint64 number, gboolean moves_on)
{
    guint64 earlier = number;
    if (!memo_find_number(memo, &key, &earlier) || (moves_on && earlier != number))
        memo_add_number(memo, &key, number);
    return earlier != number;
}

/* The outermost of those that have changed, or NULL. */
static const TreePath *find_changed(History *history, const GArray *trail, gboolean moves_on)
{
    const TreePath *changed = NULL;
    for (guint i = trail->len; i-- > 0;) {
        const Stop *stop = &g_array_index(trail, Stop, i);
        if (differs(history->versions, (Digest){.low = stop->path->number}, stop->version,
                    moves_on))
            changed = stop->path;
    }
    return changed;
}

void history_note_served(History *history, uid_t user, const GArray *trail)
{
    /* A folder has no version, but it may vanish too. */
    for (const TreePath *up = g_array_index(trail, Stop, 0).path->parent; up; up = up->parent)
        differs(history->versions, (Digest){.low = up->number}, 0, FALSE);
    const TreePath *changed = find_changed(history, trail, TRUE);
    if (changed)
        faults_report_doubt(history->faults, user, changed,
                            "it changed, and was read both before and after");
}

gboolean history_is_unchanged(History *history, const GArray *trail)
{
    return !find_changed(history, trail, FALSE);
}

/* A guest must not learn what others have read. */
void history_note_missing(History *history, const Caller *caller, const TreePath *path)
{
    if (!caller->is_guest &&
        memo_find_number(history->versions, &(Digest){.low = path->number}, &(guint64){0}))
        faults_report_doubt(history->faults, caller->user.uid, path,
                            "it was read, and was gone when it was looked for again");
}

void history_note_name(History *history, uid_t user, const TreePath *path, gboolean is_found)
{
    Digest key = {.low = user};
    const TreePath *top = path;
    for (; top->parent && top->parent->kind != TREE_FOLDER; top = top->parent)
        digest_add_text(&key, top->name);
    if (top->kind == TREE_FILE && top->parent && differs(history->names, key, is_found, TRUE))
        faults_report_doubt(history->faults, user, path,
                            is_found
                                ? "only some of the files have this: this one does, and a glob "
                                  "has passed over others; read @all in their place"
                                : "only some of the files have this: this one does not, so a "
                                  "glob passes over it; read @all in their place");
}

void history_note_shape(History *history, const TreePath *path, const ViewSpec *spec)
{
    Digest key = *dataset_dictionary_id(spec->dataset);
    digest_add_number(&key, spec->user);
    if ((spec->format == VIEW_ROOT || spec->format == VIEW_STREAM_ROOT) &&
        differs(history->shapes, key, root_shape(spec), TRUE))
        faults_report_doubt(history->faults, spec->user, path,
                            "a bank has scalars in one ROOT file and arrays in another, which "
                            "TChain and hadd misread; read @all/events.root, or leave the bank "
                            "out with @only");
}
