/* hipofs: HIPO files as a tree of banks and columns. */
#include <malloc.h>
#include <stdio.h>

#include "cli/arguments.h"
#include "cli/batch.h"
#include "cli/copy/copy.h"
#include "cli/launch.h"
#include "cli/log.h"
#include "cli/process.h"
#include "cli/status.h"

#define BASE_ARENAS 2
#define THREADS_PER_ARENA 4
#define TRIM_THRESHOLD (4 << 20)

/* Above the largest reply, and below the buffer that libfuse gives each thread. That is hardly
 * touched, but in a heap it would come to lie on resident pages. */
#define MMAP_THRESHOLD ((1 << 20) + 2048)

/* By default glibc gives most threads an arena, and raises its thresholds as large blocks are
 * freed. Each arena then holds on to tens of MiB that memory= knows nothing of. This must come
 * before the first thread. */
static void restrain_malloc(const Options *options)
{
    EngineOptions engine = options_for_engine(options);
    mallopt(M_ARENA_MAX, BASE_ARENAS + (int)(engine_extra_threads(&engine) / THREADS_PER_ARENA));
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    mallopt(M_TRIM_THRESHOLD, TRIM_THRESHOLD);
}

static Status print(const char *text)
{
    return fputs(text, stdout) >= 0 && fflush(stdout) == 0 ? STATUS_OK : STATUS_BROKEN;
}

int main(int argc, char **argv)
{
    process_fill_streams();
    g_autoptr(Log) log = log_new();
    g_autoptr(GError) error = NULL;
    g_auto(Arguments) arguments = {0};
    if (!arguments_parse(&arguments, argc, argv, &error))
        return (int)status_report(error);

    restrain_malloc(&arguments.options);
    switch (arguments.action) {
    case ACTION_HELP:
        return (int)print(arguments_help());
    case ACTION_VERSION:
        return (int)print("hipofs " HIPOFS_VERSION "\n");
    case ACTION_MOUNT:
        return launch_mount(&arguments, log);
    case ACTION_CAT:
    case ACTION_EXPORT:
    case ACTION_SKIM:
        return (int)copy_run(&arguments, log);
    default:
        return (int)batch_run(&arguments, log);
    }
}
