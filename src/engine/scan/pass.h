/* A pass: one content of the row index, for each slice of a list in turn. */
#pragma once

#include "engine/scan/scanner.h"

typedef struct {
    /* Gets each slice's block. It must not wait. */
    gboolean (*visit)(gpointer data, gsize slice, const Block *block, GError **error);
    /* Gets the error of each damaged record. If NULL, damage ends the pass. */
    void (*skip)(gpointer data, gsize slice, const GError *damage);
    gpointer data;
    /* If not NULL, this is called once a slice's block has been made, in place of visit. It holds
     * no block, and so may wait. */
    gboolean (*reach)(gpointer data, gsize slice, GError **error);
} PassVisitor;

/* The calling thread drives the pass. Passes that run at the same time share their reads, and one
 * that was cancelled goes on from the counts in memory when it is run again. */
gboolean pass_run(Scanner *scanner, const SliceList *list, const Request *request,
                  const PassVisitor *visitor, Cancel *cancel, GError **error);

/* The same from memory alone. FALSE means that a block is missing, or that a visit failed. */
gboolean pass_recall(const Scanner *scanner, const SliceList *list, const Request *request,
                     const PassVisitor *visitor);

/* The same for one slice, and reads no further record. */
gboolean pass_visit_one(Scanner *scanner, const SliceList *list, gsize slice,
                        const Request *request, const PassVisitor *visitor, Cancel *cancel,
                        GError **error);

/* Starts the reads of a pass that is expected soon, as if it had come to the slice before end. The
 * list has some slices of one file. FALSE means that the row index has all of them already. */
gboolean pass_launch(Scanner *scanner, const SliceList *list, const Request *request, gsize end);

/* Starts to fetch the hint's own and declared columns, for all slices. */
void pass_launch_columns(Scanner *scanner, const SliceList *list, const Request *hint);
