/* What .stats.json shows: counters, and the passes that are running. Any thread may call. */
#pragma once

#include <glib.h>

typedef struct {
    guint64 files_opened;
    guint64 bytes_read; /* from the source, headers included */
    guint64 reads;
    guint64 bytes_in_large_reads; /* of 1 MiB or more */
    guint64 records_read;         /* data records, whole or in part */
    guint64 record_bytes_read;    /* of bytes_read, those of data records */
    guint64 record_bytes_touched; /* the lengths of those records, each counted once */
    guint64 bytes_inflated;
    guint64 passes;       /* begun, that had to read a record */
    guint64 bytes_passed; /* the lengths of the records that passes have dealt with */
    guint64 memory_hits;  /* a record's rows were found in memory */
    guint64 disk_hits;    /* or in the disk cache */
    guint64 disk_bytes_written;
    guint64 memory_used;
    guint64 memory_peak;
    guint64 memory_kept; /* of memory_used, what holds columns and row indexes */
    guint64 reads_in_flight;
    guint64 reads_in_flight_peak;
    guint64 jobs; /* queued or running */
} EngineStats;

typedef struct {
    char *path; /* in the source: of a file, or of a chain's directory */
    guint64 records_done;
    guint64 records;
} EnginePass;

/* Starts as {0}. */
typedef struct {
    EngineStats stats; /* atomic, field by field */

    GMutex lock;   /* guards passes */
    GQueue passes; /* RunningPass */
} Counters;

#define COUNTERS_ADD(counters, field, amount)                                                      \
    __atomic_add_fetch(&(counters)->stats.field, (amount), __ATOMIC_RELAXED)

void counters_clear(Counters *counters);

/* Raises reads_in_flight, and its peak. */
void counters_begin_read(Counters *counters);

/* All but the jobs and the figures of memory. */
EngineStats counters_copy(Counters *counters);

typedef struct {
    EnginePass progress;   /* records_done is atomic */
    gconstpointer subject; /* what it passes over; never followed */
} RunningPass;

/* Shows the caller's pass until it is removed, unless another has the same subject. */
gboolean counters_add_pass(Counters *counters, RunningPass *pass);
void counters_remove_pass(Counters *counters, RunningPass *pass);

/* An EnginePass for each. */
GArray *counters_copy_passes(Counters *counters);
