/* A block: what the engine has learned from one record about one bank, or for the row index.
 *
 * For a bank, part 0 is the row offsets of the record's events and part 1 + c is column c. Any
 * column may be absent. A block of the row index has part 0 alone. The disk cache stores parts as
 * they are, so docs/cache.md states their bytes, and block.c pins them. */
#pragma once

#include "base/digest.h"
#include "hipo/record/record.h"

/* The contents of the row index. Any other content is the id of a bank. */
#define CONTENT_COUNTS (1U << 26)               /* RecordCounts */
#define CONTENT_VERIFIED (CONTENT_COUNTS + 1)   /* the same, of a fully verified record */
#define CONTENT_COMPOSITES (CONTENT_COUNTS + 2) /* an array of HipoCompositeCount */

#define PART_OFFSETS 0U

static inline guint part_of_column(guint column)
{
    return 1 + column;
}

static inline guint parts_in_bank(const HipoSchema *bank)
{
    return 1 + bank->n_columns;
}

typedef struct {
    HipoHidden hidden;
    HipoBankCount banks[];
} RecordCounts;

typedef struct {
    Digest file;
    guint32 record;
    guint32 content;
    guint32 first; /* both 0, unless it counts some of the record's events only */
    guint32 end;
} BlockKey;

/* Whether a part must reach the disk cache. A state only ever rises. */
typedef enum {
    PART_ABSENT,
    PART_DROPPABLE, /* it need not */
    PART_TO_SAVE,   /* it must: the row index, and columns that are read or expected to be */
    PART_SAVED,     /* it has been handed to the disk cache, or never will be */
} PartState;

typedef struct {
    guint32 start; /* from the start of the block; 0 for an absent part */
    guint32 length;
    PartState state; /* the cache's */
} BlockPart;

/* Immutable once published, except for the fields that belong to the cache. */
typedef struct Block {
    BlockKey key;
    struct Slab *slab;           /* the cache's */
    struct Block *next_in_slab;  /* the cache's */
    struct Block *next_with_key; /* the cache's */
    gboolean is_spent;           /* the cache's */
    guint32 n_parts;
    BlockPart parts[];
} Block;

/* Which parts a block has, and how long they are. */
typedef struct {
    guint n_parts;
    const guint8 *states; /* a PartState for each part */
    const guint32 *lengths;
} BlockShape;

static inline gboolean content_is_index(guint32 content)
{
    return content >= CONTENT_COUNTS;
}

static inline guint8 *block_part(const Block *block, guint part)
{
    return block->parts[part].start ? (guint8 *)block + block->parts[part].start : NULL;
}

static inline const guint32 *block_offsets(const Block *block)
{
    return (const guint32 *)block_part(block, PART_OFFSETS);
}

/* The bytes that a part takes in a block. */
gsize block_part_size(gsize length);

/* The bytes that a block of this bank takes without any column. */
gsize block_base_size(const HipoSchema *bank, guint32 events);

/* The bytes that a block of this shape takes. */
gsize block_size(const BlockShape *shape);
void block_init(Block *block, const BlockKey *key, const BlockShape *shape);

/* The contents of blocks of the row index. count may be NULL. */
const RecordCounts *block_counts(const Block *block, guint *count);
const HipoCompositeCount *block_composites(const Block *block, guint *count);

/* In either kind of those: the count of a bank or composite, or NULL if it has none. */
const HipoBankCount *block_find_count(const Block *block, guint32 id);

/* Whether bytes from the disk cache can be what they claim, for a record of this many events. A
 * checksum shows only that they are what somebody wrote. */
gboolean block_index_is_valid(guint32 content, const guint8 *bytes, gsize length, guint32 events);
gboolean block_bank_is_valid(const Block *block, const HipoSchema *bank, guint32 events);
