/* The latest lines of the log, for those who cannot read the log itself. Any thread may call. */
#pragma once

#include "tree/caller.h"

/* Of each kind, so that lines of one kind push out none of another. */
#define JOURNAL_LINES 100

/* The log domain of messages that are in the journal already. A hint has the level MESSAGE. */
#define JOURNAL_LOG_DOMAIN "journal"

typedef enum {
    JOURNAL_NOTE = 1,    /* any line of the log */
    JOURNAL_HINT = 2,    /* what is wrong with a name that a user gave */
    JOURNAL_ERROR = 4,   /* an error of a user's call that can spoil no result */
    JOURNAL_FAILURE = 8, /* one that can, if the user's program goes on */
    JOURNAL_ALL = 15,
} JournalKind;

typedef struct Journal Journal;

Journal *journal_new(void);
void journal_free(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)

/* From now on a failure is kept as a mere error. */
void journal_ignore_failures(Journal *journal);

/* Says that this location stands for many files, although it may be the path of a list. */
void journal_set_top_folder(Journal *journal, const char *location);

/* A guest sees a note only if it begins with "LOCATION: ", and that is a URL or a file which they
 * may find and read. So such a note must tell nothing of other files. One that is there already
 * becomes the latest. */
void journal_add_note(Journal *journal, const char *text);

/* A line that no other guest sees. The user must have the right to all that it draws on. */
void journal_add_for(Journal *journal, JournalKind kind, const char *text, uid_t user);

/* The lines of these kinds that the caller may see, oldest first, each behind its time. */
GBytes *journal_render(Journal *journal, JournalKind kinds, const Caller *caller);

/* Keeps valid UTF-8, and writes each byte of a control character or of anything else as \xNN. */
char *journal_escape(const char *text);
