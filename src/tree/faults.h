/* The one place where an error becomes a log line and an errno value. */
#pragma once

#include "tree/journal.h"
#include "tree/path.h"

typedef struct Faults Faults;

Faults *faults_new(Journal *journal);
void faults_free(Faults *faults);

/* What to answer for an error of the tree or of a view. */
int faults_errno(const GError *error);

/* Whether that answer says that data exists and cannot be read. */
gboolean faults_is_failure(int code);

/* The rest may be called from any thread. This one puts the error of a user's call into the
 * journal, and into the log unless it was there lately. is_answer says whether the user's program
 * gets to see it. */
void faults_report(Faults *faults, uid_t user, const TreePath *path, const GError *error,
                   gboolean is_answer);

/* A failure that no call was answered with: what was read at this path may be mixed or partial. */
void faults_report_doubt(Faults *faults, uid_t user, const TreePath *path, const char *cause);

/* For the error of a file or chain that did not open. It may name a file that a guest has no right
 * to, so it becomes a note in the journal, and for a guest a bare refusal. */
void faults_screen(Faults *faults, const Caller *caller, const TreePath *top, GError *error);
