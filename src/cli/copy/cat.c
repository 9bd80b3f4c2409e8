/* One file after another, to stdout. */
#include "cli/copy/cat.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "cli/copy/matches.h"

static gboolean print_bytes(Context *context, const guint8 *bytes, gsize length, GError **error)
{
    for (gsize done = 0; done < length;) {
        gssize written = write(STDOUT_FILENO, bytes + done, length - done);
        if (written >= 0) {
            done += written;
        } else if (errno == EAGAIN) {
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, -1);
        } else if (errno != EINTR) {
            context->lost_reader = errno == EPIPE;
            return status_fail(error, STATUS_OUTPUT, "cannot write to stdout: %s",
                               g_strerror(errno));
        }
    }
    return TRUE;
}

static gboolean print_file(Context *context, const char *path, GError **error)
{
    g_auto(Original) original = {0};
    if (!original_open(&original, context, path, error))
        return FALSE;
    g_autofree guint8 *bytes = g_malloc(ORIGINAL_MAX_READ);
    for (guint64 position = 0; position < original.size; position += ORIGINAL_MAX_READ) {
        gsize length = MIN(original.size - position, ORIGINAL_MAX_READ);
        if (!original_read(&original, context, position, length, bytes, error) ||
            !print_bytes(context, bytes, length, error))
            return FALSE;
    }
    return TRUE;
}

/* It stops at a fault, since later bytes would be taken for those that are missing. */
void cat_files(Context *context)
{
    g_autoptr(GPtrArray) matches =
        matches_find(context, (const char *const *)context->arguments->paths, FALSE);
    g_autoptr(GError) error = NULL;
    for (guint i = 0; matches && !error && i < matches->len; i++) {
        const Match *match = matches->pdata[i];
        if (!print_file(context, match->path, &error) && !context->lost_reader)
            context_report(context, match->path, error);
    }
}
