/* One thread finds and copies the files, while the main thread shows progress and watches for
 * signals. */
#include "cli/copy/copy.h"

#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/copy/cat.h"
#include "cli/copy/export.h"
#include "cli/copy/skim.h"
#include "cli/process.h"
#include "cli/user.h"
#include "source/location/sources.h"

#define REDRAW_MS 100

typedef struct {
    const Arguments *arguments;
    Log *log;
    Source *source;
    SourceStat root;
    Cancel cancel;
    Context context;
    int finished;              /* an eventfd */
    guint64 bytes_before_pass; /* for the progress bar */
} Copy;

static gpointer work(gpointer data)
{
    Copy *copy = data;
    if (copy->arguments->action == ACTION_CAT)
        cat_files(&copy->context);
    else if (copy->arguments->action == ACTION_SKIM)
        skim_files(&copy->context);
    else
        export_files(&copy->context);
    eventfd_write(copy->finished, 1);
    return NULL;
}

/* During a pass the bar shows that; the sizes of the files are known only after it. */
static void draw_progress(Copy *copy, gint64 start)
{
    g_mutex_lock(&copy->context.lock);
    Progress progress = copy->context.progress;
    g_mutex_unlock(&copy->context.lock);
    progress.elapsed_us = g_get_monotonic_time() - start;
    progress.bytes_passed = engine_stats(copy->context.engine).bytes_passed;

    g_autoptr(GArray) passes = engine_passes(copy->context.engine);
    const EnginePass *pass = passes->len ? &g_array_index(passes, EnginePass, 0) : NULL;
    if (!pass)
        copy->bytes_before_pass = progress.bytes_passed;
    if (pass) {
        progress.bytes_done = progress.bytes_passed - copy->bytes_before_pass;
        progress.bytes = progress.bytes_done / MAX(pass->records_done, 1) * pass->records;
    }

    const char *label = pass ? "reading " : "writing ";
    struct winsize terminal = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &terminal);
    g_autofree char *bar = progress_line(&progress, 0);
    g_autofree char *line = g_strconcat(label, bar, NULL);
    if (terminal.ws_col > 0 && strlen(line) >= terminal.ws_col)
        line[terminal.ws_col - 1] = '\0';
    log_show_progress(copy->log, line);
}

static void watch(Copy *copy, int signals)
{
    gint64 start = g_get_monotonic_time();
    int interval_ms = copy->context.outputs && isatty(STDERR_FILENO) ? REDRAW_MS : -1;
    int event = -1;
    while ((event = process_wait(signals, copy->finished, -1, interval_ms)) < 0)
        draw_progress(copy, start);
    log_show_progress(copy->log, NULL);
    if (event != signals)
        return;
    cancel_request(&copy->cancel);
    if (copy->context.outputs)
        outputs_abandon(copy->context.outputs);
    process_die_of_signal(signals);
}

static Status run_all(Copy *copy, Engine *engine, int signals)
{
    const Arguments *arguments = copy->arguments;
    g_autoptr(Tree) tree = tree_new(engine, &copy->root, log_journal(copy->log));
    g_autoptr(GHashTable) reported = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(Outputs) outputs =
        arguments->directory ? outputs_new(arguments->directory, arguments->overwrite) : NULL;
    copy->finished = process_new_event();
    copy->context = (Context){arguments,
                              engine,
                              tree,
                              outputs,
                              .reported = reported,
                              .caller = {.user.uid = geteuid(), .cancel = &copy->cancel}};
    g_mutex_init(&copy->context.lock);

    g_autoptr(GError) error = NULL;
    GThread *thread = g_thread_try_new("copy", work, copy, &error);
    if (thread) {
        watch(copy, signals);
        g_thread_join(thread);
    }
    g_mutex_clear(&copy->context.lock);
    close(copy->finished);
    return thread ? copy->context.status : status_report(error);
}

static gboolean open_source(gpointer data, GError **error)
{
    Copy *copy = data;
    const Options *options = &copy->arguments->options;
    SourceOptions source_options = options_for_source(options, NULL);
    copy->source = sources_open((const char *const *)copy->arguments->sources, options->list,
                                &source_options, error);
    if (!copy->source)
        return FALSE;
    g_autofree char *location = source_describe(copy->source, "");
    if (!source_stat(copy->source, "", &copy->root, NULL, error)) {
        g_prefix_error(error, "%s: ", location);
        return FALSE;
    }
    return copy->root.kind != SOURCE_OTHER ||
           status_fail(error, STATUS_SOURCE, "%s is neither a file nor a directory", location);
}

Status copy_run(const Arguments *arguments, Log *log)
{
    g_autoptr(GError) error = NULL;
    if (!user_assume(arguments->options.setuid, &error))
        return status_report(error);
    if (arguments->options.setuid)
        user_drop_root();

    /* Both must be errors, so that unfinished files are removed. */
    (void)signal(SIGXFSZ, SIG_IGN);
    sighandler_t on_broken_pipe = signal(SIGPIPE, SIG_IGN);
    int signals = process_catch_signals();
    Copy copy = {arguments, log};
    gboolean is_open = process_run(open_source, &copy, signals, -1, &error);
    g_autoptr(Source) source = copy.source;
    EngineOptions engine_options = options_for_engine(&arguments->options);
    is_open =
        is_open && options_open_picks(&arguments->options, NULL, &engine_options.picks, &error);
    G_GNUC_UNUSED g_autoptr(Source) picks = engine_options.picks;
    Engine *engine = is_open ? engine_new(source, &engine_options, &error) : NULL;
    if (!engine)
        return status_report(error);

    Status status = run_all(&copy, engine, signals);
    /* Exported columns are on a disk already, and to cache them too took a fifth of the CPU. */
    gboolean is_quiet = arguments->directory ? engine_halt(engine) : engine_stop(engine);
    if (copy.context.lost_reader) { /* as cat does before head */
        (void)signal(SIGPIPE, on_broken_pipe);
        (void)raise(SIGPIPE);
        status = STATUS_OUTPUT;
    }
    if (!is_quiet)
        _exit((int)status);
    engine_free(engine);
    close(signals);
    return status;
}
