/* The record slices of a dataset, in order. */
#pragma once

#include "engine/fetch/request.h"
#include "engine/filter/picks.h"
#include "engine/scan/starts.h"
#include "engine/scan/summary.h"

/* One file of a dataset. */
typedef struct {
    char *path;
    char *name;
    Digest version;
    File *file;  /* NULL if salvage left it out whole */
    char *fault; /* then, why */
} Member;

/* An array of Member that owns their fields. */
GArray *members_new(void);

/* Immutable once made, but for the atomic fields. It borrows the first five. */
typedef struct {
    Metadata *metadata;
    gpointer owner;        /* the dataset, for the layers that know it */
    const char *path;      /* of the file, or of the chain's directory */
    const char *location;  /* the same for messages */
    const GArray *members; /* Member */

    Filter *filter; /* or NULL */
    Slice *slices;  /* without a filter, a record without events has one too, for a pass to check */
    gsize n_slices;
    guint64 *first_events; /* of each slice, and then the number of events */
    guint64 source_bytes;  /* the lengths of the records */
    DatasetSummary summary;
    gsize size;

    gint pass_was_cut; /* atomic */
    gint was_advised;  /* atomic */
    Starts starts;     /* atomic */
} SliceList;

/* All records of the members. Of like, the first five fields are set. */
SliceList *slices_of_members(SliceList like, GError **error);

/* Some of the parent's events. Takes over slices, an array of Slice. The result describes its files
 * as the parent does. */
SliceList *slices_derive(const SliceList *parent, GArray *slices, GError **error);
/* The same for a list that takes its parent's place, and so needs no more memory. */
SliceList *slices_replace(const SliceList *parent, GArray *slices);

/* The records of one file from first up to end. */
typedef struct {
    guint32 member;
    guint32 first;
    guint32 end;
} Span;

/* Which of a list's events a selection has. */
typedef struct {
    enum {
        CHOICE_RANGE,
        CHOICE_TAG,
        CHOICE_SPAN,
        CHOICE_CONDITION,
        CHOICE_PICKS,
    } kind;
    guint64 first;
    guint64 end;
    gint64 tag;
    Span span;
    Condition *condition;
    Picks *picks;
} Choice;

#define CHOICE_ALL ((Choice){.kind = CHOICE_RANGE, .end = G_MAXUINT64})

/* For a range, a tag or a span; scan/select.h has the others. */
SliceList *slices_choose(const SliceList *parent, const Choice *choice, GError **error);

/* The first slice that is not before this record. */
gsize slices_find(const SliceList *list, guint32 member, guint32 record);

void slices_free(SliceList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SliceList, slices_free)

static inline File *slices_file(const SliceList *list, gsize slice)
{
    return g_array_index(list->members, Member, list->slices[slice].member).file;
}

static inline const HipoRecordInfo *slices_record(const SliceList *list, gsize slice)
{
    return file_record(slices_file(list, slice), list->slices[slice].record);
}

/* The filter whose blocks a request over these slices is for. */
static inline Filter *slices_filter(const SliceList *list, const Request *request)
{
    return request->filter ? request->filter : list->filter;
}

/* Whether it is a few events out of a record or two, as somebody takes who looks around. */
gboolean slices_are_excerpt(const SliceList *list);
