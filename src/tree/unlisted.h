/* The made-up names that resolve but are not listed: how each is spelled, and what it is. */
#pragma once

#include "engine/engine.h"
#include "tree/caller.h"
#include "tree/journal.h"
#include "tree/path.h"
#include "view/names.h"

/* Where a name stands. */
typedef enum {
    UNLISTED_IN_FOLDER = 1,
    UNLISTED_IN_DATASET = 2,
    UNLISTED_IN_ROOT = 4, /* even if the source is gone */
} UnlistedScope;

/* One use of a name. */
typedef struct {
    Engine *engine;
    const Caller *caller;
    const char *argument; /* what follows the prefix */
    const char *folder;   /* for a dataset in a folder: that folder's path in the source */
    Dataset *dataset;     /* for a dataset or a view in a dataset: that one */
    const Names *names;   /* and the names in it */
    guint64 inodes;       /* for a report */
    Journal *journal;     /* likewise */
} UnlistedUse;

typedef struct {
    const char *prefix;
    gboolean (*takes)(const char *argument); /* NULL if the prefix is the whole name */
    UnlistedScope scope;
    TreeKind kind;

    /* TREE_DATASET, TREE_BANKS. It may complain too. In a folder, the tree checks the caller's
     * rights to the folder and to the result, and a lookup does not call it. */
    Dataset *(*make)(const UnlistedUse *use, GError **error);
    gboolean takes_a_pass; /* so a lookup leaves make() to whoever enters the directory */
    gboolean names_banks;  /* so it may exist in one file and not in the next */

    /* TREE_BANK, in a dataset. */
    const HipoSchema *(*bank)(void);

    /* TREE_VIEW, in a dataset. */
    ViewFormat format;
    gboolean is_direct; /* see tree_is_direct() */

    /* TREE_REPORT. */
    GBytes *(*render)(const UnlistedUse *use);
    gsize size; /* of every text that it renders; 0 if that varies, as in /proc */
} Unlisted;

/* Whether the data has this name. */
typedef gboolean (*NameIsTakenFunc)(gpointer data, const char *name);

/* What a name means in a directory of these scopes, or NULL. It has as many underscores in front as
 * it takes to pass the names of the data. The caller has seen that the data lacks name itself. */
const Unlisted *unlisted_find(const char *name, UnlistedScope scopes, NameIsTakenFunc is_taken,
                              gpointer data);

/* The same for a name that has been found before. */
const Unlisted *unlisted_recall(const char *name, UnlistedScope scopes);

/* Each in turn, and then NULL. */
const Unlisted *unlisted_at(guint index);

const char *unlisted_argument(const Unlisted *unlisted, const char *name);
