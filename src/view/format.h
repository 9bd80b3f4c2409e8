/* What each format of a view implements, and what the formats share. Private to this layer. */
#pragma once

#include "view/names.h"

/* view.h has the contracts, and view.c checks for known damage first. The spec given to open, and
 * its dataset, outlive the state. */
typedef struct {
    gboolean (*size_is_known)(const ViewSpec *spec);
    gboolean (*size)(const ViewSpec *spec, guint64 *size, Cancel *cancel, GError **error);
    /* Returns the state for read and free, or NULL. */
    gpointer (*open)(const ViewSpec *spec, Cancel *cancel, GError **error);
    /* length is not 0. Several threads may read at once. */
    gboolean (*read)(gpointer state, guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                     GError **error);
    void (*free)(gpointer state);
    /* May be NULL. */
    gboolean (*lend)(gpointer state, guint64 position, gsize length, Loan *loan);
} Format;

/* The columns of table.txt and table.parquet: _entry, _row, and then the bank's own. */
guint format_table_width(const HipoSchema *bank);
ColumnId format_table_column(guint index);

/* A type's name in NumPy, such as "float32". */
const char *format_dtype(HipoType type);

/* For the raw, .npy and text views. The rows of _offsets are its values. Neither those nor the rows
 * of _events take a pass to count. */
gboolean format_rows_are_known(const ViewSpec *spec);
gboolean format_count_rows(const ViewSpec *spec, guint64 *rows, Cancel *cancel, GError **error);

/* table_count(), with what the view shows as the hint. */
const Table *format_table(const ViewSpec *spec, Cancel *cancel, GError **error);

/* A new reader for that table. */
Reader *format_reader(const ViewSpec *spec);

gboolean format_size_is_always_known(const ViewSpec *spec);

/* Fails if what describes the layout of one file would take too much of memory=. */
gboolean format_check_layout(Dataset *dataset, const char *file, guint64 size, GError **error);

/* Memory that counts against memory=. It may wait for that, so hold no pin. */
guint8 *format_alloc(Dataset *dataset, gsize size);
void format_release(Dataset *dataset, guint8 *bytes, gsize size);

/* The state, read and free of a format that is rendered whole when it is opened. The first takes
 * over text, which is from g_malloc(). */
gpointer format_whole_new(const ViewSpec *spec, char *text);
gboolean format_whole_read(gpointer state, guint64 position, gsize length, guint8 *bytes,
                           Cancel *cancel, GError **error);
void format_whole_free(gpointer state);

extern const Format raw_format;  /* also .npy */
extern const Format text_format; /* also table.txt */
extern const Format banks_format;
extern const Format dump_format;
extern const Format info_format;
extern const Format schema_format;
