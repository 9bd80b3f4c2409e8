/* From paths and patterns to files of the tree. */
#pragma once

#include "cli/copy/context.h"

typedef struct {
    char *path;    /* from the root, without "." or ".." */
    char *dataset; /* the directory of its dataset; NULL for a report */
} Match;

/* An array of Match, in order. With globs, names may be
 * patterns and a directory stands for all that is listed below it. A part of the tree that cannot
 * be read is reported and left out. Returns NULL if one of the texts has found nothing. */
GPtrArray *matches_find(Context *context, const char *const *texts, gboolean globs);
