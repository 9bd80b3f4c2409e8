/* Keeps lines, and judges for each guest which of them they may see. */
#include "tree/journal.h"

#include <errno.h>
#include <string.h>

#include "source/location/location.h"

#define MAX_LINE_BYTES 1024
#define SEPARATOR ": "

/* Immutable and counted. */
typedef struct {
    gint64 time;
    JournalKind kind;
    uid_t user; /* unless it is a note */
    char text[];
} Line;

struct Journal {
    gboolean ignores_failures; /* these two are set before any call is served */
    char *top_folder;          /* with the separator; or NULL */

    GMutex lock;
    GPtrArray *lines; /* Line, oldest first */
};

Journal *journal_new(void)
{
    Journal *journal = g_new0(Journal, 1);
    g_mutex_init(&journal->lock);
    journal->lines = g_ptr_array_new_with_free_func(g_atomic_rc_box_release);
    return journal;
}

void journal_free(Journal *journal)
{
    g_ptr_array_unref(journal->lines);
    g_mutex_clear(&journal->lock);
    g_free(journal->top_folder);
    g_free(journal);
}

void journal_ignore_failures(Journal *journal)
{
    journal->ignores_failures = TRUE;
}

void journal_set_top_folder(Journal *journal, const char *location)
{
    g_free(journal->top_folder);
    journal->top_folder = g_strconcat(location, SEPARATOR, NULL);
}

void journal_add_for(Journal *journal, JournalKind kind, const char *text, uid_t user)
{
    if (kind == JOURNAL_FAILURE && journal->ignores_failures)
        kind = JOURNAL_ERROR;
    gsize size = MIN(strlen(text), MAX_LINE_BYTES) + 1;
    Line *line = g_atomic_rc_box_alloc(sizeof *line + size);
    *line = (Line){g_get_real_time() / G_USEC_PER_SEC, kind, user};
    g_strlcpy(line->text, text, size);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&journal->lock);
    guint of_its_kind = 1;
    for (guint i = journal->lines->len; i-- > 0;) {
        const Line *other = journal->lines->pdata[i];
        gboolean is_same = other->user == user && g_str_equal(other->text, line->text);
        if (other->kind == kind && (is_same || ++of_its_kind > JOURNAL_LINES))
            g_ptr_array_remove_index(journal->lines, i);
    }
    g_ptr_array_add(journal->lines, line);
}

void journal_add_note(Journal *journal, const char *text)
{
    journal_add_for(journal, JOURNAL_NOTE, text, 0);
}

/* Returns 0 or an errno value. */
static int judge(Source *machine, const char *path, const Caller *caller)
{
    g_autoptr(GError) error = NULL;
    return source_check_right(machine, path, NULL, &caller->user, SOURCE_READ, &error)
               ? 0
               : error->code;
}

/* A name is for those who may list its directory. The top folder's own is no secret. */
static gboolean may_know_name(const Journal *journal, Source *machine, const char *absolute,
                              const Caller *caller)
{
    if (!journal->top_folder)
        return TRUE;
    for (const char *end = absolute + strlen(absolute);
         (end = memrchr(absolute, '/', (gsize)(end - absolute))) > absolute;) {
        g_autofree char *directory = g_strndup(absolute, (gsize)(end - absolute));
        g_autofree char *prefix = g_strconcat(directory, SEPARATOR, NULL);
        if (judge(machine, directory + 1, caller) != 0)
            return FALSE;
        if (g_str_equal(prefix, journal->top_folder))
            break;
    }
    return TRUE;
}

/* A name may hold the separator itself, so each start of the line that could be the path counts.
 * That a file is missing is for those who may list its directory. A line about a directory may
 * draw on any file below it. */
static gboolean may_see_path(const Journal *journal, Source *machine, const char *text,
                             const Caller *caller)
{
    gboolean found = FALSE;
    for (const char *end = strstr(text, SEPARATOR); end; end = strstr(end + 1, SEPARATOR)) {
        g_autofree char *path = g_strndup(text + 1, (gsize)(end - text) - 1);
        int verdict = judge(machine, path, caller);
        g_autofree char *absolute = g_strconcat("/", path, NULL);
        if (verdict == 0 && g_file_test(absolute, G_FILE_TEST_IS_DIR))
            return FALSE;
        if (verdict == ENOENT && g_str_equal(end + strlen(SEPARATOR), g_strerror(ENOENT))) {
            g_autofree char *directory = g_path_get_dirname(path);
            verdict = judge(machine, directory, caller);
        }
        if (verdict != 0 && verdict != ENOENT && verdict != ENAMETOOLONG)
            return FALSE;
        found = found || (verdict == 0 && may_know_name(journal, machine, absolute, caller));
    }
    return found;
}

static gboolean may_see(const Journal *journal, Source *machine, const Line *line,
                        const Caller *caller)
{
    if (line->kind != JOURNAL_NOTE)
        return line->user == caller->user.uid;
    if (journal->top_folder && g_str_has_prefix(line->text, journal->top_folder))
        return FALSE;
    return source_is_url(line->text) ||
           (*line->text == '/' && may_see_path(journal, machine, line->text, caller));
}

/* Judging may hang in the source, so it is done on a copy. */
static GPtrArray *copy_lines(Journal *journal)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&journal->lock);
    GPtrArray *lines = g_ptr_array_new_with_free_func(g_atomic_rc_box_release);
    for (guint i = 0; i < journal->lines->len; i++)
        g_ptr_array_add(lines, g_atomic_rc_box_acquire(journal->lines->pdata[i]));
    return lines;
}

GBytes *journal_render(Journal *journal, JournalKind kinds, const Caller *caller)
{
    g_autoptr(GPtrArray) lines = copy_lines(journal);
    g_autoptr(GHashTable) shown = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(Source) machine =
        caller->is_guest ? source_new("/", &(SourceOptions){0}, NULL) : NULL;
    GString *text = g_string_new(NULL);
    for (guint i = lines->len; i-- > 0;) {
        Line *line = lines->pdata[i];
        if (!(line->kind & kinds) ||
            (caller->is_guest && !may_see(journal, machine, line, caller)) ||
            !g_hash_table_add(shown, line->text))
            continue;
        char time[sizeof "2000-01-01T00:00:00Z"] = "";
        (void)strftime(time, sizeof time, "%FT%TZ",
                       gmtime_r(&(time_t){line->time}, &(struct tm){0}));
        g_autofree char *escaped = journal_escape(line->text);
        g_autofree char *dated = g_strdup_printf("%s %s\n", time, escaped);
        g_string_prepend(text, dated);
    }
    return g_string_free_to_bytes(text);
}

char *journal_escape(const char *text)
{
    GString *escaped = g_string_new(NULL);
    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(character) && !g_unichar_iscntrl(character)) {
            g_string_append_unichar(escaped, character);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(escaped, "\\x%02x", (guchar)*text++);
        }
    }
    return g_string_free(escaped, FALSE);
}
