/* .stats.json: the engine's counters and running passes. */
#include "view/json/stats.h"

#include "view/json/json.h"

#include <string.h>

static double times_read(const EngineStats *counters)
{
    return (double)counters->record_bytes_read / (double)MAX(counters->record_bytes_touched, 1);
}

static void add_counters(json_t *stats, const EngineStats *counters)
{
#define ADD(field) json_object_set_new(stats, #field, json_count(counters->field))
    ADD(files_opened);
    ADD(bytes_read);
    ADD(reads);
    ADD(bytes_in_large_reads);
    ADD(records_read);
    ADD(bytes_inflated);
    ADD(passes);
    ADD(bytes_passed);
    ADD(memory_hits);
    ADD(disk_hits);
    ADD(disk_bytes_written);
    ADD(memory_used);
    ADD(memory_peak);
    ADD(memory_kept);
    ADD(reads_in_flight);
    ADD(reads_in_flight_peak);
    ADD(jobs);
#undef ADD
    json_object_set_new(stats, "times_read", json_real(times_read(counters)));
    /* Fails when EngineStats gains a field that the list above lacks. */
    G_STATIC_ASSERT(sizeof *counters == 19 * sizeof(guint64));
}

static json_t *describe_pass(const EnginePass *pass, gboolean named)
{
    json_t *entry = json_object();
    json_object_set_new(entry, "path", named ? json_text(pass->path) : json_null());
    json_object_set_new(entry, "records_done", json_count(pass->records_done));
    json_object_set_new(entry, "records", json_count(pass->records));
    return entry;
}

static gboolean fits(const json_t *stats)
{
    g_autofree char *text = json_render(stats);
    return strlen(text) <= STATS_SIZE;
}

static void add_passes(json_t *stats, Engine *engine, StatsMaySeeFunc may_see, gpointer data)
{
    g_autoptr(GArray) passes = engine_passes(engine);
    json_t *list = json_array();
    json_object_set_new(stats, "running_pass_count", json_count(passes->len));
    json_object_set_new(stats, "running_passes", list);

    for (guint i = 0; i < passes->len; i++) {
        const EnginePass *pass = &g_array_index(passes, EnginePass, i);
        json_array_append_new(list, describe_pass(pass, may_see(data, pass->path)));
        if (!fits(stats)) {
            json_array_remove(list, i);
            break;
        }
    }
}

GBytes *stats_render(Engine *engine, guint64 inodes, StatsMaySeeFunc may_see, gpointer data)
{
    const EngineOptions *options = engine_options(engine);
    EngineStats counters = engine_stats(engine);
    g_autoptr(json_t) stats = json_object();

    add_counters(stats, &counters);
    json_object_set_new(stats, "memory_limit", json_count(options->memory));
    json_object_set_new(stats, "threads", json_count(options->threads));
    json_object_set_new(stats, "io_depth", json_count(options->io_depth));
    json_object_set_new(stats, "inodes", json_count(inodes));
    add_passes(stats, engine, may_see, data);

    /* The padding goes before the final newline, where a terminal shows least of it. */
    g_autofree char *text = g_strchomp(json_render(stats));
    return g_bytes_new_take(g_strdup_printf("%-*s\n", STATS_SIZE - 1, text), STATS_SIZE);
}
