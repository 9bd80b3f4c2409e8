/* The numbers of a pick file, which is a text file in the directory of picks=. */
#pragma once

#include "engine/memory/metadata.h"
#include "source/source.h"

/* Immutable. Its memory counts as metadata. */
typedef struct {
    char *name;
    guint64 *numbers; /* as its format leaves them */
    gsize count;
    guint64 line_of_last; /* of the largest position */

    /* The rest is private. */
    guint64 largest;
    char *header; /* of a run list, or NULL */
    gsize capacity;
    Metadata *metadata;
} Picks;

typedef struct {
    /* Gets each line that has more than blanks and a comment, without those. */
    gboolean (*take_line)(Picks *picks, const char *text, guint64 line, GError **error);

    /* Sorts the numbers, of which there are some, and returns how many are left. */
    gsize (*sort)(guint64 *numbers, gsize count);
} PicksFormat;

/* An event's position on each line. They come out ascending, each once. */
extern const PicksFormat positions_format;

typedef struct {
    const char *name;
    Source *source;
    SourceStat stat;
} PickFile;

/* A message names the file and the line. */
Picks *picks_read(const PicksFormat *format, const PickFile *file, Metadata *metadata,
                  Cancel *cancel, GError **error);
void picks_free(Picks *picks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Picks, picks_free)

/* For formats. picks_parse() takes a whole number from 0 on, and calls it `what` in a message. */
gboolean picks_parse(const char *text, const char *what, gint64 *number, GError **error);
gboolean picks_add(Picks *picks, gconstpointer numbers, gsize count, GError **error);
gboolean picks_reject(const char *text, const char *why, GError **error);
