/* Opening a file, reading from it, and the words for what goes wrong in it. */
#include "engine/file/file.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "engine/core/error.h"
#include "hipo/error.h"

/* The small allocations of a file and of its dataset, beyond those that are counted. */
#define FILE_OVERHEAD 2048

typedef gboolean (*ReadFunc)(Source *source, const char *path, const SourceStat *stat,
                             guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                             GError **error);

typedef struct {
    File *file;
    Cancel *cancel;
} Opening;

static long times_slept(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
}

/* A moving average that rises faster than it falls. A lost update does no harm. */
static void note_latency(Files *files, gint64 microseconds)
{
    gint64 average = g_atomic_int_get(&files->latency_us);
    gint64 change = MIN(microseconds, G_MAXINT) - average;
    g_atomic_int_set(&files->latency_us, (gint)(average + change / (change > 0 ? 2 : 4)));
}

static gboolean read_with(ReadFunc read, File *file, guint64 position, gsize length, guint8 *bytes,
                          Cancel *cancel, GError **error)
{
    Files *files = file->files;
    g_autoptr(GError) failure = NULL;
    long slept = times_slept();
    gint64 start = g_get_monotonic_time();
    counters_begin_read(files->counters);
    gboolean ok =
        read(files->source, file->path, &file->stat, position, length, bytes, cancel, &failure);
    COUNTERS_ADD(files->counters, reads_in_flight, -1);
    if (!ok) {
        if (g_error_matches(failure, SOURCE_ERROR, ESTALE))
            g_atomic_int_set(&file->stale, TRUE);
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }

    /* A read that never slept was a copy from the page cache, however long it took. */
    note_latency(files, times_slept() > slept ? g_get_monotonic_time() - start : 0);
    COUNTERS_ADD(files->counters, reads, 1);
    COUNTERS_ADD(files->counters, bytes_read, length);
    if (length >= LARGE_READ)
        COUNTERS_ADD(files->counters, bytes_in_large_reads, length);
    return TRUE;
}

gboolean file_read(File *file, guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                   GError **error)
{
    if (!read_with(source_read, file, position, length, bytes, cancel, error))
        return FALSE;
    COUNTERS_ADD(file->files->counters, record_bytes_read, length);
    return TRUE;
}

static gboolean read_for_outline(gpointer data, guint64 position, gsize length, guint8 *bytes,
                                 GError **error)
{
    Opening *opening = data;
    return check_not_cancelled(opening->cancel, opening->file->files->stopping, error) &&
           read_with(source_read_unconfirmed, opening->file, position, length, bytes,
                     opening->cancel, error);
}

static gsize measure(const File *file)
{
    const HipoOutline *outline = file->outline;
    gsize size = FILE_OVERHEAD + 4 * strlen(file->name);
    size += 2 * sizeof(HipoRecordInfo) * outline->records->len;
    for (guint i = 0; i < outline->config->len; i++) {
        const HipoConfigEntry *entry = &g_array_index(outline->config, HipoConfigEntry, i);
        size += 4 * sizeof *entry + strlen(entry->key) + strlen(entry->value);
    }
    return size;
}

static gboolean read_outline(File *file, Cancel *cancel, GError **error)
{
    Files *files = file->files;
    if (file->stat.kind != SOURCE_FILE) {
        g_set_error_literal(error, HIPO_ERROR, HIPO_ERROR_NOT_HIPO, "not a regular file");
        return FALSE;
    }
    COUNTERS_ADD(files->counters, files_opened, 1);
    Opening opening = {.file = file, .cancel = cancel};
    g_autoptr(GError) failure = NULL;
    file->outline = hipo_outline_read(read_for_outline, &opening, file->stat.size,
                                      files->buffer_limit, &failure);
    /* What looks like damage may be a mix of two versions. */
    if ((!failure || hipo_error_is_damage(failure)) &&
        !source_confirm(files->source, file->path, &file->stat, cancel, error))
        return FALSE;
    if (!file->outline) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    file->dictionary = dictionaries_parse(files->dictionaries, file->outline->schemas, error);
    if (!file->dictionary || !metadata_can_open(files->metadata, measure(file), error))
        return FALSE;

    /* The shared dictionary replaces the text, of which each file would hold a copy. */
    g_bytes_unref(file->outline->schemas);
    file->outline->schemas = g_bytes_new(NULL, 0);
    return TRUE;
}

File *file_open(Files *files, const char *path, const SourceStat *stat, Cancel *cancel,
                GError **error)
{
    g_autoptr(File) file = g_new(File, 1);
    *file = (File){.references = 1,
                   .files = files,
                   .path = g_strdup(path),
                   .name = source_describe(files->source, path),
                   .stat = *stat};
    g_mutex_init(&file->lock);
    if (!read_outline(file, cancel, error)) {
        g_prefix_error(error, "%s: ", file->name);
        return NULL;
    }

    const GArray *records = file->outline->records;
    file->id = stat->version;
    digest_add(&file->id, &file->dictionary->id, sizeof(Digest));
    digest_add(&file->id, records->data, records->len * sizeof(HipoRecordInfo));
    file->split = file->outline->layout != HIPO_LAYOUT_WHOLE;
    file->inflations = g_new0(guint8, records->len);
    file->size = measure(file);
    metadata_charge(files->metadata, (gssize)file->size);
    return g_steal_pointer(&file);
}

File *file_ref(File *file)
{
    g_atomic_int_inc(&file->references);
    return file;
}

void file_unref(File *file)
{
    if (!g_atomic_int_dec_and_test(&file->references))
        return;
    metadata_charge(file->files->metadata, -(gssize)file->size);
    g_clear_pointer(&file->damage, g_hash_table_unref);
    g_clear_pointer(&file->failures, g_hash_table_unref);
    g_clear_pointer(&file->dictionary, dictionary_unref);
    g_clear_pointer(&file->outline, hipo_outline_free);
    g_mutex_clear(&file->lock);
    g_free(file->inflations);
    g_free(file->name);
    g_free(file->path);
    g_free(file);
}

void file_count_inflation(File *file, guint32 record)
{
    /* One job at a time has the record. */
    guint count = file_inflations(file, record);
    if (count == 0)
        COUNTERS_ADD(file->files->counters, record_bytes_touched,
                     file_record(file, record)->length);
    __atomic_store_n(&file->inflations[record], MIN(count + 1, G_MAXUINT8), __ATOMIC_RELAXED);
}

typedef struct {
    gint64 time;
    GError *error;
} Failure;

static void failure_free(gpointer failure)
{
    g_error_free(((Failure *)failure)->error);
    g_free(failure);
}

static void note_failure(File *file, guint32 record, const GError *error)
{
    Failure failure = {g_get_monotonic_time(), g_error_copy(error)};
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    if (!file->failures)
        file->failures = g_hash_table_new_full(NULL, NULL, NULL, failure_free);
    g_hash_table_insert(file->failures, GUINT_TO_POINTER(record),
                        g_memdup2(&failure, sizeof failure));
}

void file_record_failed(File *file, guint32 record, GError **error)
{
    g_prefix_error(error, "%s: record %u at byte %" G_GUINT64_FORMAT ": ", file->name, record,
                   file_record(file, record)->position);
    if ((*error)->domain == SOURCE_ERROR)
        note_failure(file, record, *error);
    if (!hipo_error_is_damage(*error))
        return;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    if (!file->damage)
        file->damage = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_error_free);
    g_hash_table_insert(file->damage, GUINT_TO_POINTER(record), g_error_copy(*error));
}

gboolean file_has_damage(File *file)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    return file->damage != NULL;
}

gboolean file_check_record(File *file, guint32 record, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    const GError *damage =
        file->damage ? g_hash_table_lookup(file->damage, GUINT_TO_POINTER(record)) : NULL;
    if (damage)
        g_propagate_error(error, g_error_copy(damage));
    return damage == NULL;
}

gboolean file_check_reads(File *file, guint32 record, gint64 since, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&file->lock);
    const Failure *failure =
        file->failures ? g_hash_table_lookup(file->failures, GUINT_TO_POINTER(record)) : NULL;
    if (!failure || failure->time <= since)
        return TRUE;
    g_propagate_error(error, g_error_copy(failure->error));
    return FALSE;
}

gboolean file_check_end(const File *file, GError **error)
{
    if (!file->outline->cut)
        return TRUE;
    g_set_error(error, HIPO_ERROR, HIPO_ERROR_DAMAGED,
                "%s: %s; -o salvage serves the records before byte %" G_GUINT64_FORMAT, file->name,
                file->outline->cut, file->outline->cut_position);
    return FALSE;
}

void file_log_notices(const File *file)
{
    const HipoOutline *outline = file->outline;
    if (!outline->closed && !outline->cut)
        g_message("%s: the writer never closed this file, so it may be incomplete", file->name);
    if (outline->trailer_fault && !outline->cut)
        g_warning("%s: %s; the records were found by their headers", file->name,
                  outline->trailer_fault);
    const GPtrArray *faults = hipo_dictionary_faults(file->dictionary->banks);
    for (guint i = 0; i < faults->len; i++)
        g_warning("%s: %s", file->name, (const char *)faults->pdata[i]);
    dictionary_log_unmatched(file->dictionary, file->name);
}

void file_prefix_path(const Source *source, const char *path, GError **error)
{
    g_autofree char *name = source_describe(source, path);
    g_prefix_error(error, "%s: ", name);
}

const char *file_cause(const char *name, const GError *error)
{
    return error->message + (g_str_has_prefix(error->message, name) ? strlen(name) + 2 : 0);
}
