/* Finds the files of a source and works on several at once, while the main thread shows progress
 * and watches for signals. */
#include "cli/batch.h"

#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/threads.h"
#include "cli/process.h"
#include "cli/progress.h"
#include "cli/user.h"
#include "engine/catalog/check.h"
#include "hipo/error.h"
#include "source/inventory.h"
#include "source/location/sources.h"

/* A pass uses all threads by itself. Further files fill the gaps where one opens or ends. */
#define FILES_AT_ONCE 4
#define REDRAW_MS 100
#define CANCEL_PATIENCE_MS 500

typedef struct {
    char *path;
    guint64 size;
} Input;

typedef struct {
    const Arguments *arguments;
    Log *log;
    Source *source;
    Engine *engine;
    Cancel cancel;
    GThreadPool *pool; /* its first task is root, which finds the other inputs */
    Input root;
    GError *error;  /* why the source itself is of no use; that task's until finished is written */
    char *why_none; /* likewise: why it has no file, or NULL */
    int finished;   /* an eventfd */

    GMutex lock; /* guards the fields below */
    Progress progress;
    guint tasks_left;
    guint64 faults;
    guint64 records;
    guint64 events;
} Batch;

static const char *plural(guint64 count)
{
    return count == 1 ? "" : "s";
}

static const char *verb(const Batch *batch)
{
    return batch->arguments->action == ACTION_CHECK ? "checked" : "indexed";
}

static void add_input(Batch *batch, const char *path, guint64 size)
{
    Input *input = g_new(Input, 1);
    *input = (Input){g_strdup(path), size};
    g_mutex_lock(&batch->lock);
    batch->tasks_left++;
    batch->progress.files++;
    batch->progress.bytes += size;
    g_mutex_unlock(&batch->lock);
    g_thread_pool_push(batch->pool, input, NULL);
}

static void report_fault(Batch *batch, const char *message)
{
    if (cancel_is_requested(&batch->cancel))
        return;
    log_print(batch->log, stdout, message);
    g_mutex_lock(&batch->lock);
    batch->faults++;
    g_mutex_unlock(&batch->lock);
}

static gboolean add_tree(Batch *batch, GError **error)
{
    const char *match = batch->arguments->options.match;
    g_autoptr(Inventory) inventory =
        inventory_take(batch->source, "", match, TRUE, &batch->cancel, error);
    if (!inventory)
        return FALSE;
    for (guint i = 0; i < inventory->skipped->len; i++)
        g_message("not %s: %s", verb(batch), (const char *)inventory->skipped->pdata[i]);
    for (guint i = 0; i < inventory->faults->len; i++)
        report_fault(batch, ((const GError *)inventory->faults->pdata[i])->message);
    if (inventory->files->len == 0)
        batch->why_none = inventory_explain(inventory, match);
    else if (inventory->unmatched > 0)
        g_message("not %s: %u file%s that match=%s leaves out", verb(batch), inventory->unmatched,
                  plural(inventory->unmatched), match);
    for (guint i = 0; i < inventory->files->len; i++) {
        const SourceEntry *entry = inventory->files->pdata[i];
        add_input(batch, entry->name, entry->stat.size);
    }
    return TRUE;
}

static gboolean find_inputs(Batch *batch, GError **error)
{
    Source *source = batch->source;
    SourceStat stat;
    if (!source_stat(source, "", &stat, &batch->cancel, error)) {
        g_autofree char *location = source_describe(source, "");
        g_prefix_error(error, "%s: ", location);
        return FALSE;
    }
    if (stat.kind == SOURCE_DIRECTORY)
        return add_tree(batch, error);
    add_input(batch, "", stat.size);
    return TRUE;
}

static void report_notes(Batch *batch, const char *path, const CheckReport *report)
{
    g_autofree char *location = source_describe(batch->source, path);
    if (!report->closed)
        g_message("%s: its writer never closed it, so events may be missing", location);
    if (report->hidden.repeats > 0)
        g_message("%s: not shown: %" G_GUINT64_FORMAT " repeat%s of a bank within an event",
                  location, report->hidden.repeats, plural(report->hidden.repeats));
    if (report->hidden.unlisted > 0)
        g_message("%s: not shown: %" G_GUINT64_FORMAT " node%s missing from the dictionary",
                  location, report->hidden.unlisted, plural(report->hidden.unlisted));
}

static gboolean check_file(Batch *batch, const char *path, GError **error)
{
    g_autoptr(GPtrArray) faults = g_ptr_array_new_with_free_func(g_free);
    CheckReport report = {.faults = faults};
    gboolean checked =
        check_file_records(engine_catalog(batch->engine), path, &report, &batch->cancel, error);
    for (guint i = 0; i < faults->len; i++)
        report_fault(batch, faults->pdata[i]);
    if (!checked)
        return FALSE;

    report_notes(batch, path, &report);
    g_mutex_lock(&batch->lock);
    batch->records += report.records;
    batch->events += report.events;
    g_mutex_unlock(&batch->lock);
    return TRUE;
}

/* Takes the input. */
static void run_input(Batch *batch, Input *input)
{
    g_autoptr(GError) error = NULL;
    if (!cancel_is_requested(&batch->cancel) &&
        (batch->arguments->action == ACTION_CHECK
             ? !check_file(batch, input->path, &error)
             : !engine_index(batch->engine, input->path, &batch->cancel, &error)))
        report_fault(batch, error->message);
    if (!*input->path && g_error_matches(error, HIPO_ERROR, HIPO_ERROR_NOT_HIPO))
        g_message(STATUS_LIST_ADVICE);

    g_mutex_lock(&batch->lock);
    batch->progress.files_done++;
    batch->progress.bytes_done += input->size;
    g_mutex_unlock(&batch->lock);
    g_free(input->path);
    g_free(input);
}

static void run_task(gpointer input, gpointer data)
{
    Batch *batch = data;
    if (input == &batch->root)
        find_inputs(batch, &batch->error);
    else
        run_input(batch, input);

    g_mutex_lock(&batch->lock);
    if (--batch->tasks_left == 0)
        eventfd_write(batch->finished, 1);
    g_mutex_unlock(&batch->lock);
}

static void draw_progress(Batch *batch, gint64 start)
{
    g_mutex_lock(&batch->lock);
    Progress progress = batch->progress;
    g_mutex_unlock(&batch->lock);
    progress.bytes_passed = engine_stats(batch->engine).bytes_passed;
    progress.bytes_done = MAX(progress.bytes_done, progress.bytes_passed);
    progress.elapsed_us = g_get_monotonic_time() - start;

    struct winsize terminal = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
    g_autofree char *line = progress_line(&progress, terminal.ws_col);
    log_show_progress(batch->log, line);
}

static void watch(Batch *batch, int signals)
{
    gint64 start = g_get_monotonic_time();
    int interval_ms = isatty(STDERR_FILENO) ? REDRAW_MS : -1;
    int event = -1;
    while ((event = process_wait(signals, batch->finished, -1, interval_ms)) < 0)
        draw_progress(batch, start);
    log_show_progress(batch->log, NULL);
    if (event == signals) {
        cancel_request(&batch->cancel);
        process_wait(batch->finished, -1, -1, CANCEL_PATIENCE_MS);
        process_die_of_signal(signals);
    }
}

static Status summarize(const Batch *batch)
{
    if (batch->why_none && batch->faults == 0) {
        g_autofree char *location = source_describe(batch->source, "");
        g_warning("%s nothing: %s: %s", verb(batch), location, batch->why_none);
        return STATUS_OK;
    }
    guint files = batch->progress.files;
    g_autoptr(GString) line = g_string_new(verb(batch));
    g_string_append_printf(line, " %u file%s", files, plural(files));
    if (batch->arguments->action == ACTION_CHECK)
        g_string_append_printf(
            line, " with %" G_GUINT64_FORMAT " event%s in %" G_GUINT64_FORMAT " sound record%s",
            batch->events, plural(batch->events), batch->records, plural(batch->records));
    g_message("%s: %" G_GUINT64_FORMAT " fault%s", line->str, batch->faults, plural(batch->faults));
    return batch->faults > 0 ? STATUS_FAULTS : STATUS_OK;
}

static Status run_all(Batch *batch, int signals)
{
    batch->tasks_left = 1;
    batch->finished = process_new_event();
    g_mutex_init(&batch->lock);

    batch->pool = threads_start(FILES_AT_ONCE, run_task, batch, &batch->error);
    if (batch->pool) {
        g_thread_pool_push(batch->pool, &batch->root, NULL);
        watch(batch, signals);
        threads_finish(batch->pool);
    }
    Status status = batch->error ? status_report(batch->error) : summarize(batch);

    g_clear_error(&batch->error);
    g_free(batch->why_none);
    g_mutex_clear(&batch->lock);
    close(batch->finished);
    return status;
}

static gboolean open_source(gpointer data, GError **error)
{
    Batch *batch = data;
    const Options *options = &batch->arguments->options;
    SourceOptions source_options = options_for_source(options, NULL);
    /* A server that hangs up must not end the run. */
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    batch->source = sources_open((const char *const *)batch->arguments->sources, options->list,
                                 &source_options, error);
    if (batch->source && !source_is_remote(batch->source))
        (void)signal(SIGPIPE, on_broken_pipe);
    return batch->source != NULL;
}

Status batch_run(const Arguments *arguments, Log *log)
{
    g_autoptr(GError) error = NULL;
    if (!user_assume(arguments->options.setuid, &error))
        return status_report(error);
    if (arguments->options.setuid)
        user_drop_root();

    (void)signal(SIGXFSZ, SIG_IGN); /* a cache file at its size limit is a fault like any other */
    int signals = process_catch_signals();
    Batch batch = {.arguments = arguments, .log = log};
    if (!process_run(open_source, &batch, signals, -1, &error))
        return status_report(error);
    g_autoptr(Source) source = batch.source;

    EngineOptions engine_options = options_for_engine(&arguments->options);
    if (arguments->action == ACTION_CHECK) {
        engine_options.cache = FALSE;
        engine_options.salvage = FALSE;
    }
    Engine *engine = engine_new(source, &engine_options, &error);
    if (!engine)
        return status_report(error);
    batch.engine = engine;
    Status status = run_all(&batch, signals);
    if (!engine_stop(engine))
        _exit((int)status);
    engine_free(engine);
    close(signals);
    return status;
}
