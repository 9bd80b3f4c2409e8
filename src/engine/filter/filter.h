/* A filter: which events of each record a sparse selection has. It takes those of its parent that
 * meet a condition or were picked. NULL is the filter that has all.
 *
 * The engine treats a filtered record as a shorter record of another file, whose blocks hold only
 * the selected events. A filter does not depend on ranges or tags, so a file's ranges and chains
 * all use the same blocks. A filter is immutable. */
#pragma once

#include "engine/file/file.h"
#include "engine/filter/condition.h"
#include "engine/filter/event_list.h"

typedef struct {
    guint32 member;
    guint32 record;
    guint32 rank; /* among the parent's events of that record */
} Pick;

typedef struct Filter {
    struct Filter *parent;
    Condition *condition; /* or NULL for picks */

    /* The rest is private. */
    Pick *picks;
    gsize n_picks;
    Digest *pick_ids; /* for each member */
    Metadata *metadata;
    gsize size;
} Filter;

Filter *filter_by_condition(Filter *parent, Condition *condition);

/* Takes over picks, which ascend, and charges for them. */
Filter *filter_by_picks(Filter *parent, Pick *picks, gsize n_picks, guint n_members,
                        Metadata *metadata);

Filter *filter_ref(Filter *filter);
void filter_unref(Filter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Filter, filter_unref)

/* The key of the blocks of a file, which is this member of the filter's dataset. */
Digest filter_id(const Filter *filter, const File *file, guint32 member);

/* condition_check() for all its conditions. The message names the file. */
gboolean filter_check(const Filter *filter, const File *file, GError **error);

/* One record, to be filtered by the job that has it. */
typedef struct {
    Cache *cache;
    const File *file;
    guint32 member;
    guint32 record;

    /* Removes the events that do not meet the filter's own condition; FALSE if it cannot. With NULL
     * no condition can be evaluated. */
    gboolean (*apply)(gconstpointer data, const Filter *filter, GArray *events, GError **error);
    gconstpointer data;
} Filtering;

/* The event list, from the row index or else worked out and added to that; or NULL. */
GArray *filter_events(const Filter *filter, const Filtering *filtering, GError **error);
