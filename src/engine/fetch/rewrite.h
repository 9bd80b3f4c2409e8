/* A rewrite: how the events of a dataset's files go into one HIPO file, which has one dictionary.
 * For a request that has one, a job answers with a block of the record's selected events, whole.
 * Such blocks are never saved. */
#pragma once

#include "engine/file/dictionaries.h"
#include "engine/memory/cache.h"

/* Counted, and immutable but for the atomic field. */
typedef struct {
    Dictionary *source;    /* of the file or chain */
    HipoDictionary *banks; /* the new file's: one for each of the source's, in that order */
    gboolean is_narrow;    /* events have the held banks alone */
    GHashTable *held;      /* a bank of the source -> that of the new file */
    Digest id;
    guint block_size; /* atomic: about the largest of the last few blocks */
} Rewrite;

/* narrowed has the banks and columns to be held; with NULL, events stay whole. */
Rewrite *rewrite_new(Dictionary *source, const Dictionary *narrowed);
/* Both take NULL. */
Rewrite *rewrite_ref(Rewrite *rewrite);
void rewrite_unref(Rewrite *rewrite);

/* What such a block holds. The events follow the starts. */
typedef struct {
    gint64 user_word;
    gboolean is_refused; /* then the message stands in place of the starts */
    guint32 count;
    guint32 starts[]; /* of each event, and then their end */
} RewrittenEvents;

/* id is that of the file's blocks under the request's filter. */
BlockKey rewrite_key(const Rewrite *rewrite, const Digest *id, guint32 record);

/* The pinned block of a record, or else its event list if that is empty; or NULL. */
Block *rewrite_find(const Rewrite *rewrite, Cache *cache, const Digest *id, guint32 record);
