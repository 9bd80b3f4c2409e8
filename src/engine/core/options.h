/* What the user has chosen for the engine. */
#pragma once

#include "engine/core/shares.h"

#define ENGINE_MIN_MEMORY ((guint64)4 << 20)

/* The engine borrows the strings for as long as it lives. */
typedef struct {
    guint threads;
    guint io_depth;
    guint64 memory;
    const char *const *keep; /* the terms of keep=, or NULL */
    const char *match;       /* glob on the names of HIPO files, or NULL */
    struct Source *picks;    /* the directory of picks=, or NULL */
    gboolean salvage;
    gboolean cache;
    const char *cache_dir;    /* absolute, or NULL for the default */
    guint64 cache_size;       /* 0 for the default */
    const char *shared_index; /* an absolute directory, or NULL */
} EngineOptions;

/* The fixed limits on reads and malloc arenas suit this many threads. */
#define ENGINE_BASE_THREADS 8U

/* What each thread beyond those costs: 1 MiB for a reply, and 1 MiB that malloc may hold on to. */
#define ENGINE_EXTRA_THREAD_BYTES ((gsize)2 << 20)

/* How many such further threads there are, as far as memory= can afford them. */
static inline guint engine_extra_threads(const EngineOptions *options)
{
    return (guint)MIN(MAX(options->threads, ENGINE_BASE_THREADS) - ENGINE_BASE_THREADS,
                      share_of(options->memory, SHARE_REPLIES) / ENGINE_EXTRA_THREAD_BYTES);
}
