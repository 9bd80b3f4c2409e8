/* What a dataset is made of, for this folder and the catalog only. */
#pragma once

#include "engine/dataset/dataset.h"
#include "engine/fetch/habits.h"
#include "engine/scan/scanner.h"

/* What all datasets work with. It outlives them. */
typedef struct {
    Source *source;
    Scanner *scanner;
    Metadata *metadata;
    Habits *habits;
    Workers *workers;
    gboolean salvage;
} DatasetTools;

struct Dataset {
    gint references; /* atomic */
    const DatasetTools *tools;
    char *path;
    char *location; /* for messages */
    Digest id;
    GPtrArray *directories; /* of a chain: as in its Inventory; else NULL */
    Dictionary *dictionary;
    GArray *members;   /* Member; shared with the parent */
    GArray *omissions; /* DatasetOmission; NULL unless this is a chain, or comes from one */
    Dataset *parent;   /* or NULL */
    Choice choice;     /* owns its condition or picks */
    gboolean is_declared;

    Dataset *cut;        /* the nearest that was cut into parts: itself, an ancestor, or NULL */
    const GArray *spans; /* of a cut: a Span for each part */
    Dataset *part;       /* the nearest that is a part, likewise */
    guint64 part_number; /* of a part */

    GMutex lock;     /* guards the rest */
    SliceList *list; /* NULL until it is needed; then it never changes */
    struct timespec mtime;
    GHashTable *memos; /* see dataset_remember(); a table's key is its bank */
    gsize size;        /* what is charged for itself and those */
};

/* The members that it depends on. For a part that is its own file, however many its chain has. */
static inline guint dataset_first_member(const Dataset *dataset)
{
    return dataset->part ? dataset->part->choice.span.member : 0;
}

static inline guint dataset_end_member(const Dataset *dataset)
{
    return dataset->part ? dataset_first_member(dataset) + 1 : dataset->members->len;
}

/* Takes over members, dictionary and omissions. */
Dataset *dataset_new(const DatasetTools *tools, const char *path, GArray *members,
                     Dictionary *dictionary, GArray *omissions);

/* Moves its mtime forward to this time, unless it is later already. */
void dataset_touch(Dataset *dataset, struct timespec mtime);

/* The file or chain that it comes from, or itself. */
Dataset *dataset_root(Dataset *dataset);

/* What is charged for a dataset of these members before it has slices. */
gsize dataset_base_size(const GArray *members);

/* Fails if the dataset may not take this much more metadata. */
gboolean dataset_can_afford(const Dataset *dataset, gsize bytes, GError **error);

/* Takes over the dictionary, and what the choice points to. */
Dataset *dataset_derive(Dataset *parent, const Digest *id, Choice choice, Dictionary *dictionary);

/* Waits only for salvage and for conditions, whose pass keeps what the hint names, if that is not
 * NULL. */
const SliceList *dataset_slices(Dataset *dataset, const Request *hint, Cancel *cancel,
                                GError **error);

/* The slices as they are before the first condition, or before salvage. It reads no record. */
const SliceList *dataset_slices_before_pass(Dataset *dataset, GError **error);

/* Starts to read these records, for the columns that the hint names, and does not wait. The dataset
 * comes from another part, whose selections apply to them too. */
void dataset_begin(Dataset *dataset, Span span, const Request *hint);

/* A new list of all records of its files, sound or not. */
SliceList *dataset_list_records(Dataset *dataset, GError **error);

/* Whether a read has found that one of its files has changed. */
gboolean dataset_is_stale(const Dataset *dataset);
