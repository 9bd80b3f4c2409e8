/* A view: rows as the bytes of one file of the tree. It knows its size and fills a byte range. */
#pragma once

#include "engine/dataset/reader.h"

typedef enum {
    VIEW_INFO,   /* info.json */
    VIEW_BANKS,  /* banks.txt */
    VIEW_SCHEMA, /* schema.json */
    VIEW_RAW,
    VIEW_NPY,
    VIEW_TEXT,
    VIEW_TABLE_TEXT,
    VIEW_PARQUET,
    VIEW_EVENTS_PARQUET,
    VIEW_HIPO,
    VIEW_DUMP,
    VIEW_ROOT, /* events.root */
    VIEW_STREAM_ROOT,
} ViewFormat;

typedef struct {
    ViewFormat format;
    Dataset *dataset;
    const HipoSchema *bank; /* NULL for the views of a whole dataset */
    ColumnId column;        /* for VIEW_RAW, VIEW_NPY and VIEW_TEXT */
    uid_t user;             /* who reads it */

    /* Both NULL, or for a raw, .npy or text view of a few slices: those and their reader. */
    const Table *table;
    Reader *reader;
} ViewSpec;

/* A multiple of 64, as NumPy pads to, that has room for any shape. */
#define NPY_HEADER_SIZE 128

/* The header of a VIEW_NPY of this size. */
void view_npy_header(const ViewSpec *spec, guint64 file_size, guint8 *header);

/* Adds the stored columns that the view shows in all events. */
void view_add_columns(const ViewSpec *spec, ColumnSet *columns);

typedef struct View View;

/* Whether view_size() would succeed without a pass. Never waits. */
gboolean view_size_is_known(const ViewSpec *spec);

/* The exact size. Makes a pass only where the size depends on one, and fails where the content
 * depends on data that is known to be damaged. */
gboolean view_size(const ViewSpec *spec, guint64 *size, Cancel *cancel, GError **error);

/* Makes whatever pass the content needs, so that damage fails here rather than in a read. The view
 * holds a reference to the dataset. */
View *view_open(const ViewSpec *spec, Cancel *cancel, GError **error);
void view_free(View *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_free)

/* Whether it is the values of one column, alone or behind a NumPy header. */
gboolean view_is_column(const View *view);
gboolean view_is_parquet(const View *view);

/* Fills the whole range, which lies within the size. Several threads may read at once. */
gboolean view_read(View *view, guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                   GError **error);

/* The same without a copy, where the memory holds these very bytes. It never waits. */
gboolean view_lend(View *view, guint64 position, gsize length, Loan *loan);
