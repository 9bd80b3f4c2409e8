/* Reads lists of paths and URLs. */
#include "source/location/given.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "source/backend.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define MAX_LINE_BYTES 16384
#define READ_BYTES 16384

static void clear_given(gpointer given)
{
    g_free(((Given *)given)->location);
}

char *given_prefix(const Given *given)
{
    return given->list ? g_strdup_printf("%s, line %u: ", given->list, given->line) : g_strdup("");
}

gboolean given_blame(const GArray *givens, guint index, GError **error)
{
    g_autofree char *prefix = given_prefix(&g_array_index(givens, Given, index));
    g_prefix_error(error, "%s", prefix);
    return FALSE;
}

/* Stops early, since what is given by mistake is often a HIPO file of many gigabytes. */
static gboolean read_to_end(int descriptor, GString *text, GError **error)
{
    for (;;) {
        char bytes[READ_BYTES];
        gssize count = TEMP_FAILURE_RETRY(read(descriptor, bytes, sizeof bytes));
        if (count <= 0)
            return count == 0 || source_fail(error, errno);
        if (memchr(bytes, '\0', (gsize)count))
            return source_refuse(error, EINVAL,
                                 "it is not text in ASCII or UTF-8; save a list in one of those, "
                                 "and leave out the option list for a HIPO file");
        if (text->len + (gsize)count > GIVEN_MAX_LIST_BYTES)
            return source_refuse(error, EFBIG, "it is longer than the limit of %d bytes",
                                 GIVEN_MAX_LIST_BYTES);
        g_string_append_len(text, bytes, count);
    }
}

static gboolean read_text(const char *path, GString *text, GError **error)
{
    int descriptor = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (descriptor < 0)
        return source_fail(error, errno);
    gboolean complete = read_to_end(descriptor, text, error);
    close(descriptor);
    return complete;
}

static char *locate(const char *directory, const char *line)
{
    return source_is_url(line) || g_path_is_absolute(line)
               ? g_strdup(line)
               : g_build_filename(directory, line, NULL);
}

/* A '#' after a blank begins a comment, unless it is part of the name of a file that exists. */
static void cut_comment(const char *directory, char *line)
{
    for (char *mark = strrchr(line, '#'); mark; mark = memrchr(line, '#', (gsize)(mark - line))) {
        if (mark == line || !g_ascii_isspace(mark[-1]))
            continue;
        g_autofree char *location = locate(directory, line);
        if (g_file_test(location, G_FILE_TEST_EXISTS))
            return;
        *mark = '\0';
        while (g_ascii_isspace(mark[-1]))
            *--mark = '\0';
    }
}

/* Cuts off the first line, which ends in LF, CRLF or CR. */
static char *take_line(char **rest)
{
    char *line = *rest;
    char *end = line + strcspn(line, "\r\n");
    *rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    /* Lists that were joined have the mark on later lines too. */
    return g_strstrip(g_str_has_prefix(line, BYTE_ORDER_MARK) ? line + strlen(BYTE_ORDER_MARK)
                                                              : line);
}

static gboolean add_lines(GArray *givens, const char *list, char *text, GError **error)
{
    /* A pipe has no directory of its own. */
    g_autofree char *directory =
        g_file_test(list, G_FILE_TEST_IS_REGULAR) ? g_path_get_dirname(list) : g_strdup(".");
    guint before = givens->len;
    for (guint number = 1; *text && givens->len <= GIVEN_MAX_COUNT; number++) {
        char *line = take_line(&text);
        if (*line == '\0' || *line == '#')
            continue;
        if (strlen(line) > MAX_LINE_BYTES)
            return source_refuse(error, ENAMETOOLONG,
                                 "line %u is longer than the limit of %d bytes", number,
                                 MAX_LINE_BYTES);
        cut_comment(directory, line);
        Given given = {locate(directory, line), list, number};
        g_array_append_val(givens, given);
    }
    return givens->len > before || source_refuse(error, EINVAL, "the list names no file");
}

static gboolean read_list(GArray *givens, const char *list, GError **error)
{
    if (source_is_url(list))
        return source_refuse(error, EINVAL, "a list cannot be read from a URL; download it first");
    g_autoptr(GString) text = g_string_new(NULL);
    if (read_text(list, text, error) && add_lines(givens, list, text->str, error))
        return TRUE;
    g_prefix_error(error, "%s: ", list);
    return FALSE;
}

GArray *given_read(const char *const *words, gboolean are_lists, GError **error)
{
    g_autoptr(GArray) givens = g_array_new(FALSE, FALSE, sizeof(Given));
    g_array_set_clear_func(givens, clear_given);
    for (; *words; words++) {
        if (!are_lists)
            g_array_append_vals(givens, &(Given){g_strdup(*words)}, 1);
        else if (!read_list(givens, *words, error))
            return NULL;
        if (givens->len > GIVEN_MAX_COUNT) {
            g_set_error(error, SOURCE_ERROR, E2BIG,
                        "more sources than the limit of %d; give their directories instead",
                        GIVEN_MAX_COUNT);
            return NULL;
        }
    }
    return g_steal_pointer(&givens);
}
