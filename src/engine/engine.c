/* Putting an engine together from the bottom up, and taking it apart. */
#include "engine/engine.h"

#include <malloc.h>
#include <sys/resource.h>

#include "base/threads.h"
#include "base/ticker.h"
#include "engine/catalog/catalog_private.h"
#include "engine/catalog/indexing.h"
#include "engine/catalog/lookahead.h"
#include "engine/fetch/job.h"

#define JANITOR_US (500 * G_TIME_SPAN_MILLISECOND)
#define STOP_PATIENCE_US (2 * G_TIME_SPAN_SECOND)
#define MAX_DISK_TABLES ((gsize)8 << 20)
#define MAX_OPENERS 15
#define MAX_HUNG_READS 256

struct Engine {
    EngineOptions options;
    Cancel stopping;
    Counters counters;

    Cache *cache;
    Metadata metadata;
    Disk *disk; /* or NULL */
    Files files;
    Habits *habits;
    Saver *saver; /* with a disk */
    Restorer restorer;
    JobTools job_tools;
    Scanner scanner;
    DatasetTools dataset_tools;
    Catalog catalog;
    Lookahead *lookahead;
    Ticker *janitor;
};

/* The user has other processes too, so each kind of thread gets an eighth of their limit. */
static guint most_threads_of_a_kind(void)
{
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_NPROC, &limit);
    return (guint)CLAMP(limit.rlim_cur / 8, 1, G_MAXUINT16);
}

static void make_memory(Engine *engine)
{
    const EngineOptions *options = &engine->options;
    engine->cache = cache_new(options->memory);
    cache_charge(engine->cache,
                 (gssize)(engine_extra_threads(options) * ENGINE_EXTRA_THREAD_BYTES));
    engine->metadata = (Metadata){.cache = engine->cache};
    if (options->cache)
        engine->disk = disk_new(options->cache_dir, options->cache_size,
                                MIN(share_of(options->memory, SHARE_DISK_TABLES), MAX_DISK_TABLES),
                                options->threads);
    engine->habits = habits_new(engine->disk);
    /* Salvage counts each record anyway, and would drop one that a wrong entry contradicts. */
    engine->restorer = (Restorer){engine->disk, engine->cache, &engine->counters,
                                  options->salvage ? NULL : options->shared_index};
    engine->job_tools = (JobTools){.inputs = pool_new(engine->cache, SHARE_INPUTS),
                                   .directories = pool_new(engine->cache, SHARE_DIRECTORIES),
                                   .inflated = pool_new(engine->cache, SHARE_INFLATED),
                                   .unfiltered = pool_new(engine->cache, SHARE_INFLATED),
                                   .cache = engine->cache,
                                   .restorer = &engine->restorer,
                                   .counters = &engine->counters,
                                   .stopping = &engine->stopping};
}

static void make_catalog(Engine *engine, Source *source)
{
    engine->files =
        (Files){.source = source,
                .counters = &engine->counters,
                .metadata = &engine->metadata,
                .dictionaries = dictionaries_new(&engine->metadata, engine->options.keep),
                .stopping = &engine->stopping,
                .buffer_limit = pool_limit(engine->job_tools.inflated)};
    engine->scanner = (Scanner){.cache = engine->cache,
                                .restorer = &engine->restorer,
                                .counters = &engine->counters,
                                .stopping = &engine->stopping};
    engine->dataset_tools = (DatasetTools){.source = source,
                                           .scanner = &engine->scanner,
                                           .metadata = &engine->metadata,
                                           .habits = engine->habits,
                                           .salvage = engine->options.salvage};
    engine->catalog = (Catalog){.tools = &engine->dataset_tools,
                                .files = &engine->files,
                                .registry = registry_new(&engine->metadata, &engine->stopping),
                                .match = engine->options.match};
    engine->metadata.trim = registry_trim;
    engine->metadata.trim_data = engine->catalog.registry;
}

static void tidy(gpointer data)
{
    Engine *engine = data;
    cache_tidy(engine->cache, g_get_monotonic_time());
    pool_tidy(engine->job_tools.inputs);
    pool_tidy(engine->job_tools.directories);
    pool_tidy(engine->job_tools.inflated);
    pool_tidy(engine->job_tools.unfiltered);
    registry_trim(engine->catalog.registry, 0);
    source_tidy(engine->files.source);
    if (engine->options.picks)
        source_tidy(engine->options.picks);
    /* Free pages in the middle of a heap stay resident, and memory= knows nothing of them. */
    malloc_trim(0);
}

static gboolean start_fetching(Engine *engine, guint most_threads, GError **error)
{
    const EngineOptions *options = &engine->options;
    engine->job_tools.workers = engine->dataset_tools.workers =
        workers_new(options->threads, error);
    if (!engine->job_tools.workers)
        return FALSE;
    SchedulerSetup setup = {.threads = options->threads,
                            .io_depth = options->io_depth,
                            .most_threads = options->threads +
                                            MIN(options->io_depth + MAX_HUNG_READS, most_threads),
                            .inputs = engine->job_tools.inputs,
                            .cache = engine->cache,
                            .stopping = &engine->stopping,
                            .latency_us = &engine->files.latency_us,
                            .run = job_run,
                            .data = &engine->job_tools};
    engine->scanner.scheduler = scheduler_new(&setup, error);
    if (!engine->scanner.scheduler || !engine->disk)
        return engine->scanner.scheduler != NULL;
    engine->saver = saver_new(engine->disk, engine->cache, engine->habits, &engine->counters,
                              &engine->stopping, (options->threads + 1) / 2, error);
    return engine->saver != NULL;
}

static gboolean start_catalog(Engine *engine, GError **error)
{
    guint openers = MIN(engine->options.io_depth / 2, MAX_OPENERS);
    if (openers > 0 && !(engine->catalog.openers = threads_start(openers, chain_help, NULL, error)))
        return FALSE;
    engine->lookahead = lookahead_new(&engine->catalog, error);
    if (!engine->lookahead)
        return FALSE;
    engine->scanner.pass_begun = lookahead_note;
    engine->scanner.pass_begun_data = engine->lookahead;
    engine->janitor = ticker_start("janitor", JANITOR_US, tidy, engine, error);
    return engine->janitor != NULL;
}

Engine *engine_new(Source *source, const EngineOptions *options, GError **error)
{
    Engine *engine = g_new0(Engine, 1);
    guint most_threads = most_threads_of_a_kind();
    engine->options = *options;
    engine->options.threads = MIN(options->threads, (most_threads + 1) / 2);
    engine->options.io_depth = MIN(options->io_depth, most_threads);
    make_memory(engine);
    make_catalog(engine, source);
    if (start_fetching(engine, most_threads, error) && start_catalog(engine, error))
        return engine;

    g_prefix_error(error, "cannot start enough threads for threads=%u,io_depth=%u: ",
                   engine->options.threads, engine->options.io_depth);
    engine_free(engine);
    return NULL;
}

static gboolean stop(Engine *engine, gboolean saves)
{
    cancel_request(&engine->stopping);
    gint64 deadline = g_get_monotonic_time() + STOP_PATIENCE_US;
    gboolean quiet = lookahead_drain(engine->lookahead, deadline);
    quiet = scheduler_drain(engine->scanner.scheduler, deadline) && quiet;
    return (!engine->saver || saver_finish(engine->saver, saves)) && quiet;
}

gboolean engine_halt(Engine *engine)
{
    return stop(engine, FALSE);
}

gboolean engine_stop(Engine *engine)
{
    return stop(engine, TRUE);
}

void engine_free(Engine *engine)
{
    g_clear_pointer(&engine->janitor, ticker_stop);
    g_clear_pointer(&engine->lookahead, lookahead_free);
    g_clear_pointer(&engine->catalog.openers, threads_finish);
    g_clear_pointer(&engine->saver, saver_free);
    registry_free(engine->catalog.registry); /* its datasets may hold readers */
    g_clear_pointer(&engine->scanner.scheduler, scheduler_free);
    g_clear_pointer(&engine->job_tools.workers, workers_free);
    dictionaries_free(engine->files.dictionaries);
    pool_free(engine->job_tools.unfiltered);
    pool_free(engine->job_tools.inflated);
    pool_free(engine->job_tools.directories);
    pool_free(engine->job_tools.inputs);
    habits_free(engine->habits);
    g_clear_pointer(&engine->disk, disk_free);
    cache_free(engine->cache);
    counters_clear(&engine->counters);
    g_free(engine);
}

Catalog *engine_catalog(Engine *engine)
{
    return &engine->catalog;
}

Source *engine_source(Engine *engine)
{
    return engine->files.source;
}

const EngineOptions *engine_options(Engine *engine)
{
    return &engine->options;
}

void engine_charge(Engine *engine, gssize bytes)
{
    cache_charge(engine->cache, bytes);
}

gboolean engine_index(Engine *engine, const char *path, Cancel *cancel, GError **error)
{
    return index_file(&engine->catalog, engine->saver, engine->options.shared_index, path, cancel,
                      error);
}

EngineStats engine_stats(Engine *engine)
{
    EngineStats stats = counters_copy(&engine->counters);
    CacheUsage usage = cache_usage(engine->cache);
    stats.memory_used = usage.used;
    stats.memory_peak = usage.peak;
    stats.memory_kept = usage.in_blocks;
    stats.jobs = scheduler_jobs(engine->scanner.scheduler);
    return stats;
}

GArray *engine_passes(Engine *engine)
{
    return counters_copy_passes(&engine->counters);
}
