/* A request: the columns, of any banks, that somebody needs from each record of a dataset, and what
 * to keep on the way. One inflation of a record serves all of it. */
#pragma once

#include "engine/fetch/rewrite.h"
#include "engine/filter/filter.h"

/* Some events of one record. Under a filter, the record has only the selected ones. */
typedef struct {
    guint32 member; /* the file, within a dataset */
    guint32 record;
    guint32 first;
    guint32 end;
    guint32 events; /* that the record's blocks have */
} Slice;

/* What is kept beyond the request's own columns. plan.c has the rules. */
typedef enum {
    BREADTH_NONE,
    BREADTH_DECLARED, /* what keep= and the dataset name */
    BREADTH_USUAL,    /* those, habits, and spare columns */
} Breadth;

/* How much may be kept of a record. */
typedef struct {
    double memory; /* bytes for each of its bytes in the source */
    double disk;
    gsize least_length; /* a shorter record counts as this long */
    gsize most;         /* in memory; also the most for one block */
    gsize glance;       /* unless 0, other columns are held briefly until all have these bytes */
} Allowance;

/* In the terms of a dataset's dictionary. It belongs to one thread. */
typedef struct {
    Dictionary *dictionary;
    guint32 index;                 /* the content of the row index that is needed; or 0 */
    gboolean counts_whole_records; /* also where a slice has only some of the events */
    const HipoSchema
        *counted;        /* with those, under a filter: the one bank whose rows matter; or NULL */
    Filter *filter;      /* owned; NULL for that of the slices */
    Rewrite *rewrite;    /* owned; with CONTENT_EVENTS, the events themselves are needed */
    ColumnSet *columns;  /* needed; or, with an index, about to be read */
    ColumnSet *declared; /* will be read later */
    ColumnSet *habitual; /* were read lately, of any dataset */
    Breadth breadth;
    gboolean is_unlimited;   /* it keeps what it names, whatever the size */
    gboolean is_ahead;       /* of its reader, so nobody can abandon it */
    gboolean is_part;        /* it keeps no more than the memory holds */
    gboolean is_passing;     /* its columns are not for the disk cache */
    gboolean is_first_part;  /* of a loop, whose reader is about to ask for any other columns */
    gboolean is_whole_query; /* its columns are all that the reader wants of any bank */
} Request;

Request *request_new(Dictionary *dictionary, Breadth breadth);
Request *request_copy(const Request *request);
void request_free(Request *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Request, request_free)

/* A request in the terms of one file. It is immutable and holds all that a job needs, since jobs
 * outlive a reader that leaves. */
typedef struct {
    File *file;
    guint32 member;
    Filter *filter;
    Rewrite *rewrite;
    Digest id;              /* the key of its blocks */
    Dictionary *dictionary; /* the dataset's, which owns the schemas of composites */
    gconstpointer owner;    /* never followed */
    guint32 index;
    gboolean counts_whole_records;
    gboolean counts_one_bank;
    const HipoSchema *counted; /* then that one, unless the file lacks it */
    ColumnSet *tested;         /* what the filter's conditions read */
    ColumnSet *columns;
    ColumnSet *declared; /* with those of keep= */
    ColumnSet *habitual;
    gboolean is_new; /* it has a column that is neither declared nor habitual, or none is either */
    gboolean is_passing;
    gboolean is_first_part;
    gboolean is_whole_query;
    Breadth breadth;
    Allowance allowance;
    GHashTable *matches; /* each bank of the request's columns -> its dictionary_match_parts() */
} FileRequest;

FileRequest *file_request_new(File *file, guint32 member, const Request *request,
                              const Allowance *allowance, gconstpointer owner);
FileRequest *file_request_ref(FileRequest *request);
void file_request_unref(FileRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FileRequest, file_request_unref)

/* One part of a bank's blocks. Without a bank, the block of a request's index. */
typedef struct {
    const HipoSchema *bank;
    guint part;
} BankPart;

/* What one of the request's own columns is in the file, which has rows of its bank. */
BankPart file_request_translate(const FileRequest *request, BankPart in_dataset);

static inline gboolean slice_is_partial(const Slice *slice)
{
    return slice->end - slice->first < slice->events;
}

static inline BlockKey file_request_key(const FileRequest *request, guint32 record, guint32 content)
{
    return (BlockKey){.file = request->id, .record = record, .content = content};
}

/* The key under which the slice's events are counted, or all of its record's. */
BlockKey index_key(const Digest *id, const Slice *slice, guint32 content, gboolean whole_record);

/* The length of each part of a bank's block, for g_free(). */
guint32 *request_part_lengths(const HipoSchema *bank, guint32 events, guint32 rows);

/* The pinned block that meets a request for the row index; or NULL. Where only one bank is counted,
 * that may also be its offsets, or the counts of more events among which it has no rows. */
Block *request_find_index(const Request *request, Cache *cache, File *file, const Filter *filter,
                          const Slice *slice);

/* The pinned counts of a record, under this filter or a wider one, that have no rows of a bank of
 * the file, which may be NULL; or NULL. */
Block *request_find_counts_without(Cache *cache, const File *file, const Filter *filter,
                                   const Slice *slice, const HipoSchema *bank);

/* The block that has this part of the file's bank, pinned; or NULL. */
Block *file_request_find(const FileRequest *request, Cache *cache, const Slice *slice,
                         BankPart part);

/* Which parts of one of its banks the memory lacks: a PartState for each, for g_free(); or NULL. */
guint8 *file_request_lacks(const FileRequest *request, Cache *cache, guint32 record,
                           const BankParts *bank);

/* Whether the memory has all that it needs of the slice. */
gboolean file_request_is_met(const FileRequest *request, Cache *cache, const Slice *slice);

/* Whether its records are likely to be split, and only parts of them needed. */
gboolean file_request_reads_pieces(const FileRequest *request);
