/* One version of one HIPO file in the source, and what is known to be wrong with it. */
#pragma once

#include "engine/core/counters.h"
#include "engine/file/dictionaries.h"
#include "hipo/outline/outline.h"
#include "source/source.h"

/* Reads of the source are at least this long, where the records are contiguous. */
#define LARGE_READ ((gsize)1 << 20)

/* What all files are opened and read with. It outlives them. */
typedef struct {
    Source *source;
    Counters *counters;
    Metadata *metadata;
    Dictionaries *dictionaries;
    Cancel *stopping;
    gsize buffer_limit; /* for an outline */
    gint latency_us;    /* atomic: how long reads have kept their threads asleep lately */
} Files;

typedef struct {
    gint references; /* atomic */
    Files *files;
    char *path;
    char *name; /* for messages */
    SourceStat stat;
    HipoOutline *outline;
    Dictionary *dictionary;
    Digest id; /* of the version and the outline: the key of its blocks, also on disk */
    gsize size;

    gint stale;         /* atomic: a read found another version */
    gint split;         /* atomic: the layout to expect, which is that of the last record seen */
    gint head_length;   /* atomic: likewise, how far its directory reached */
    gint hidden_logged; /* atomic */
    guint8 *inflations; /* atomic: for each record, how often it was read, up to 255 */

    GMutex lock;          /* guards the rest */
    GHashTable *damage;   /* record -> GError, or NULL */
    GHashTable *failures; /* record -> its last failure in the source, or NULL */
} File;

File *file_open(Files *files, const char *path, const SourceStat *stat, Cancel *cancel,
                GError **error);
File *file_ref(File *file);
void file_unref(File *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(File, file_unref)

static inline const HipoRecordInfo *file_record(const File *file, guint32 record)
{
    return &g_array_index(file->outline->records, HipoRecordInfo, record);
}

/* Reads from data records, with counting and timing. The message does not name the file. */
gboolean file_read(File *file, guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                   GError **error);

static inline guint file_inflations(const File *file, guint32 record)
{
    return __atomic_load_n(&file->inflations[record], __ATOMIC_RELAXED);
}

void file_count_inflation(File *file, guint32 record);

/* Makes the message say where it happened, and remembers damage and failures of the source. */
void file_record_failed(File *file, guint32 record, GError **error);

gboolean file_has_damage(File *file);

/* Fails if the record is known to be damaged. */
gboolean file_check_record(File *file, guint32 record, GError **error);

/* Fails if the source has failed to give the record after this monotonic time. */
gboolean file_check_reads(File *file, guint32 record, gint64 since, GError **error);

/* Fails if the file is cut short. */
gboolean file_check_end(const File *file, GError **error);

/* Logs what is odd about the outline without being an error. */
void file_log_notices(const File *file);

/* Puts the name of a path of the source in front of the message. */
void file_prefix_path(const Source *source, const char *path, GError **error);

/* The message without the file's name in front. */
const char *file_cause(const char *name, const GError *error);
