/* Many requests meet the same fault, and the log gets it once. */
#include "tree/faults.h"

#include <errno.h>
#include <unistd.h>

#include "engine/engine.h"
#include "tree/caller.h"

/* A fault of the source may come and go, so it is worth repeating sooner than damage. */
#define SOURCE_SILENCE_US G_TIME_SPAN_MINUTE
#define DAMAGE_SILENCE_US G_TIME_SPAN_HOUR
#define MAX_REMEMBERED 16384

typedef struct {
    Digest message;
    gint64 silent_until;
} Logged;

struct Faults {
    Journal *journal;

    GMutex lock; /* guards logged; held while logging, so that no answer overtakes its line */
    GHashTable *logged; /* Logged */
};

Faults *faults_new(Journal *journal)
{
    Faults *faults = g_new0(Faults, 1);
    faults->journal = journal;
    g_mutex_init(&faults->lock);
    faults->logged = g_hash_table_new_full(digest_hash, digest_equal, g_free, NULL);
    return faults;
}

void faults_free(Faults *faults)
{
    g_hash_table_unref(faults->logged);
    g_mutex_clear(&faults->lock);
    g_free(faults);
}

static gboolean is_cancellation(const GError *error)
{
    return g_error_matches(error, ENGINE_ERROR, ENGINE_ERROR_CANCELLED) ||
           g_error_matches(error, SOURCE_ERROR, EINTR);
}

static gboolean is_hint(const GError *error)
{
    return error->domain == TREE_COMPLAINT && !faults_is_failure(error->code);
}

static void log_once(Faults *faults, const GError *error)
{
    gint64 now = g_get_monotonic_time();
    Logged fault = {.silent_until = now + (error->domain == SOURCE_ERROR ? SOURCE_SILENCE_US
                                                                         : DAMAGE_SILENCE_US)};
    digest_add_text(&fault.message, error->message);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&faults->lock);
    const Logged *earlier = g_hash_table_lookup(faults->logged, &fault);
    if (earlier && now < earlier->silent_until)
        return;
    if (g_hash_table_size(faults->logged) == MAX_REMEMBERED)
        g_hash_table_remove_all(faults->logged);
    g_hash_table_add(faults->logged, g_memdup2(&fault, sizeof fault));
    g_log(JOURNAL_LOG_DOMAIN, is_hint(error) ? G_LOG_LEVEL_MESSAGE : G_LOG_LEVEL_WARNING, "%s",
          error->message);
}

int faults_errno(const GError *error)
{
    if (error->domain == TREE_REFUSAL || error->domain == TREE_COMPLAINT)
        return error->code;
    switch (error->domain == SOURCE_ERROR ? error->code : EIO) {
    case EACCES:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOENT:
    case ESTALE:
        return error->code;
    default:
        return EIO;
    }
}

gboolean faults_is_failure(int code)
{
    return code == EIO || code == EACCES || code == ESTALE;
}

/* A view of a chain or of a selection may draw on other files than its error names first. */
static gboolean is_view_of_file(const TreePath *path)
{
    if (path->kind != TREE_VIEW)
        return FALSE;
    return (path->parent->kind == TREE_BANK ? path->parent : path)->parent->kind == TREE_FILE;
}

void faults_report(Faults *faults, uid_t user, const TreePath *path, const GError *error,
                   gboolean is_answer)
{
    int code = faults_errno(error);
    JournalKind kind = is_answer && faults_is_failure(code) ? JOURNAL_FAILURE : JOURNAL_ERROR;
    if (error->domain != TREE_REFUSAL && !is_cancellation(error)) {
        /* The journal gets even what the log has had, as it may have dropped that line. */
        journal_add_for(faults->journal, is_hint(error) ? JOURNAL_HINT : kind, error->message,
                        user);
        if (is_view_of_file(path) && error->domain != TREE_COMPLAINT)
            journal_add_note(faults->journal, error->message);
        log_once(faults, error);
    } else if (kind == JOURNAL_FAILURE) {
        g_autofree char *name = tree_path_text(path, NULL);
        g_autofree char *text = g_strconcat(*name ? name : ".", ": ", g_strerror(code), NULL);
        journal_add_for(faults->journal, kind, text, user);
    }
}

void faults_report_doubt(Faults *faults, uid_t user, const TreePath *path, const char *cause)
{
    g_autofree char *name = tree_path_text(path, NULL);
    g_autofree char *text = g_strconcat(*name ? name : "the source", ": ", cause, NULL);
    journal_add_for(faults->journal, JOURNAL_FAILURE, text, user);
}

void faults_screen(Faults *faults, const Caller *caller, const TreePath *top, GError *error)
{
    if (error->domain == TREE_REFUSAL || is_cancellation(error))
        return;
    journal_add_note(faults->journal, error->message);
    if (!caller->is_guest)
        return;
    faults_report(faults, getuid(), top, error, FALSE);
    error->code = faults_errno(error);
    error->domain = TREE_REFUSAL;
}
