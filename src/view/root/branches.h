/* The branches of the tree: what each shows, and under which name. */
#pragma once

#include "engine/dataset/column.h"

#define TREE_NAME "events"

typedef enum {
    BRANCH_COUNTER, /* for each event, the number of values in the arrays that follow it */
    BRANCH_ARRAY,   /* a column of a bank */
    BRANCH_SCALAR,  /* a column of _events or of a single bank; 0 for an event without a row */
} BranchKind;

typedef struct {
    char *name; /* a C++ identifier, and unlike all others */
    BranchKind kind;
    const HipoSchema *bank;
    guint bank_index;  /* in the dictionary; _events comes after the last */
    ColumnId column;   /* for a counter, the offsets */
    HipoType type;     /* as ROOT sees it */
    guint32 length;    /* values in a row; of a counter, in a row of its arrays */
    guint64 most_rows; /* in an event: ROOT makes room for that many, and would drop the rest */
    guint counter;     /* of an array: the index of that branch, which is lower */
} Branch;

/* Whether it is one of CLAS12's banks that have at most one row in an event. */
gboolean root_bank_is_single(const HipoSchema *bank);

/* Branch for each bank of the dictionary, and then for _events. tables are from events_tables(), or
 * NULL if nothing is counted. A single bank keeps its arrays if totals, which may be NULL too, show
 * that an event has several rows. */
GArray *root_branches_new(Dataset *dataset, const GPtrArray *tables, const BankTotal *totals);
