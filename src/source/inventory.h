/* The HIPO files of a directory or of a whole tree, in the order in which they are chained. */
#pragma once

#include "source/source.h"

/* Deeper directories are a fault: a server can make up a tree without end. */
#define INVENTORY_MAX_DEPTH 64

/* The name of each SourceEntry is a path from the directory that the inventory is of. */
typedef struct {
    GPtrArray *files;       /* SourceEntry, with its stat unless it could not be examined */
    GPtrArray *directories; /* SourceEntry, with the identity of each that had entries */
    GPtrArray *faults;      /* GError, for each subdirectory that could not be listed */
    GPtrArray *skipped;     /* "LOCATION: why", for what is hidden or was met before */
    struct timespec mtime;  /* the latest of its files and of the subdirectories entered */
    guint unmatched;        /* HIPO files that match= leaves out */
    guint unvisited;        /* subdirectories, unless the inventory is deep */
} Inventory;

/* Whether the name is that of a HIPO file that the glob, which may be NULL, admits. A part of the
 * Java writer's output is also admitted by the name of the first. */
gboolean inventory_admits(const Source *source, const char *match, const char *name);

/* source_list() without the files that match leaves out. The order is that of the names' bytes, but
 * numbers go by their value. */
GPtrArray *inventory_list(Source *source, const char *path, const char *match, gboolean stat_files,
                          Cancel *cancel, GError **error);

/* Leaves out names that begin with a dot, as a shell's glob does, and enters each directory once.
 * The root of several sources has them all, in the order given. Messages say where. */
Inventory *inventory_take(Source *source, const char *path, const char *match, gboolean deep,
                          Cancel *cancel, GError **error);
void inventory_free(Inventory *inventory);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Inventory, inventory_free)

/* Why an inventory has no files, and what to try. */
char *inventory_explain(const Inventory *inventory, const char *match);
