/* How memory= is divided. The shares are ceilings and add up to more than the whole: all uses are
 * charged to one budget, and blocks get what the others leave. */
#pragma once

#include <glib.h>

typedef enum {
    SHARE_INPUTS,        /* records as they are stored */
    SHARE_INFLATED,      /* inflated records and streams; as much again for a filter */
    SHARE_DIRECTORIES,   /* of split records */
    SHARE_METADATA,      /* dictionaries, record lists and tables */
    SHARE_OPENING,       /* of that, what selections leave for opening files */
    SHARE_IDLE_METADATA, /* beyond this, the datasets that nobody uses go */
    SHARE_KEPT,          /* the columns that a pass keeps in memory */
    SHARE_RECORD,        /* of those, what one record gives */
    SHARE_BLOCK,         /* one block */
    SHARE_SLAB,          /* one slab of blocks */
    SHARE_TRANSIENT,     /* beyond this, columns that are not kept evict only each other */
    SHARE_INDEX,         /* up to this, the row index is evicted last */
    SHARE_HEADROOM,      /* what the saver keeps free of unsaved columns */
    SHARE_SAVING,        /* what its writers have in hand together */
    SHARE_GLANCE,        /* the records that are kept whole until a reader shows its columns */
    SHARE_READAHEAD,     /* of all readers together */
    SHARE_DISK_TABLES,   /* of the disk cache's segments */
    SHARE_REPLIES,       /* what unsaved columns leave for replies, which cannot wait */
    SHARE_FOOTER,        /* what an open file holds that describes its layout */
    SHARE_CLAIMS,        /* the columns that readers are about to come back for */
    SHARE_STEP,          /* of that, the slices in which a reader is still showing its columns */
    SHARE_INODES,
    SHARE_MEMO, /* each table of remembered names or sizes */
    N_SHARES,
} Share;

guint64 share_of(guint64 memory, Share share);

/* The memory= whose share is this many bytes. */
guint64 share_memory_for(guint64 bytes, Share share);
