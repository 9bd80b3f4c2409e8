/* The command line. */
#pragma once

#include "cli/options.h"

typedef enum {
    ACTION_MOUNT,
    ACTION_CHECK,
    ACTION_INDEX,
    ACTION_CAT,
    ACTION_EXPORT,
    ACTION_SKIM,
    ACTION_HELP,
    ACTION_VERSION,
} Action;

/* Owns sources, paths, directory and options, and borrows the rest from argv. */
typedef struct {
    Action action;
    gboolean foreground;
    GStrv sources; /* at least one; they may hold secrets, so messages use source_describe() */
    const char *mountpoint;
    char **command;     /* or NULL */
    GStrv paths;        /* in the tree, for --cat and --export; for --skim, the selection */
    char *directory;    /* that --export or --skim writes to */
    const char *merged; /* the name there of --skim's one file; NULL for a file for each source */
    gboolean overwrite;
    Options options;
} Arguments;

/* Blanks a URL with secrets in argv, where ps would show it. arguments needs clearing even if this
 * fails, which it does with STATUS_USAGE. */
gboolean arguments_parse(Arguments *arguments, int argc, char **argv, GError **error);
void arguments_clear(Arguments *arguments);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arguments, arguments_clear)

const char *arguments_help(void);
