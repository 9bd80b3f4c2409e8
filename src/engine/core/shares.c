/* Every fraction of memory=. */
#include "engine/core/shares.h"

#define WHOLE 64

/* In 64ths. */
static const guint8 parts[N_SHARES] = {
    [SHARE_INPUTS] = 20,     [SHARE_INFLATED] = 20,     [SHARE_DIRECTORIES] = 8,
    [SHARE_METADATA] = 32,   [SHARE_IDLE_METADATA] = 8, [SHARE_KEPT] = 32,
    [SHARE_RECORD] = 8,      [SHARE_BLOCK] = 32,        [SHARE_SLAB] = 1,
    [SHARE_TRANSIENT] = 16,  [SHARE_INDEX] = 16,        [SHARE_HEADROOM] = 24,
    [SHARE_SAVING] = 16,     [SHARE_GLANCE] = 4,        [SHARE_READAHEAD] = 8,
    [SHARE_DISK_TABLES] = 2, [SHARE_REPLIES] = 4,       [SHARE_FOOTER] = 16,
    [SHARE_INODES] = 4,      [SHARE_MEMO] = 2,          [SHARE_OPENING] = 4,
    [SHARE_CLAIMS] = 48,     [SHARE_STEP] = 42,
};

guint64 share_of(guint64 memory, Share share)
{
    return memory / WHOLE * parts[share];
}

guint64 share_memory_for(guint64 bytes, Share share)
{
    return (bytes + parts[share] - 1) / parts[share] * WHOLE;
}
