/* Finds and reads a bearer token. */
#include "source/remote/http/token.h"

#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/remote/http/environment.h"

#define MAX_TOKEN_BYTES (64 << 10)
#define SPACE " \f\n\r\t\v"
#define TOKEN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._~+/" /* RFC 6750 */

enum {
    NAMED_FILE,
    RUNTIME_FILE,
    TMP_FILE,
    N_FILES
};

/* In the order of discovery. Each string may be NULL. */
struct Token {
    char *value; /* of BEARER_TOKEN */
    char *paths[N_FILES];
    char *condor_directory;
    gboolean is_required;
};

typedef struct {
    GPtrArray *candidates;
    gboolean has_found;
    gboolean is_choosy; /* even the first token must be for reading */
    char *problem;      /* the first, or NULL */
} Search;

Token *token_new(const char *path)
{
    Token *token = g_new(Token, 1);
    *token = (Token){.paths[NAMED_FILE] = absolute_path(path), .is_required = TRUE};
    return token;
}

Token *token_discover(void)
{
    g_autofree char *name = g_strdup_printf("bt_u%u", geteuid());
    g_autofree char *runtime = absolute_path(first_variable("XDG_RUNTIME_DIR", NULL));
    Token *token = g_new0(Token, 1);
    token->value = g_strdup(g_getenv("BEARER_TOKEN"));
    token->paths[NAMED_FILE] = absolute_path(first_variable("BEARER_TOKEN_FILE", NULL));
    token->paths[RUNTIME_FILE] = runtime ? g_build_filename(runtime, name, NULL) : NULL;
    token->paths[TMP_FILE] = g_build_filename("/tmp", name, NULL);
    token->condor_directory = absolute_path(first_variable("_CONDOR_CREDS", NULL));
    return token;
}

void token_free(Token *token)
{
    g_free(token->value);
    for (int i = 0; i < N_FILES; i++)
        g_free(token->paths[i]);
    g_free(token->condor_directory);
    g_free(token);
}

static void note_problem(Search *search, const char *place, const char *cause)
{
    if (!search->problem)
        search->problem = g_strdup_printf("cannot take a bearer token from %s: %s", place, cause);
}

/* Whether it is a JSON Web Token whose scope allows reading, as WLCG or SciTokens spell it. */
static gboolean is_for_reading(const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ".", 3);
    if (g_strv_length(parts) != 3)
        return FALSE;
    g_autofree char *encoded = g_strconcat(parts[1], "==", NULL);
    gsize length = 0;
    g_autofree guchar *payload =
        g_base64_decode(g_strdelimit(g_strdelimit(encoded, "-", '+'), "_", '/'), &length);
    json_auto_t *claims = json_loadb((const char *)payload, length, 0, NULL);
    const char *scope = json_string_value(json_object_get(claims, "scope"));
    return scope && g_regex_match_simple("(^| )(storage\\.)?read(:| |$)", scope, G_REGEX_RAW, 0);
}

/* The text is a token, an OAuth reply with one, or white space. A job may also hold tokens for
 * other services, so any but the first must say that it is for reading storage. */
static void take_text(Search *search, const char *place, const char *raw)
{
    json_auto_t *json = json_loads(raw, 0, NULL);
    const char *inner = json_string_value(json_object_get(json, "access_token"));
    const char *start = inner ? inner : raw + strspn(raw, SPACE);
    const char *end = start + strspn(start, TOKEN_CHARACTERS);
    end += strspn(end, "=");
    g_autofree char *text = g_strndup(start, end - start);
    if (end[strspn(end, SPACE)]) {
        note_problem(search, place, "it holds something other than one token");
    } else if (*text && (!(search->has_found || search->is_choosy) || is_for_reading(text))) {
        g_ptr_array_add(search->candidates, g_steal_pointer(&text));
        search->has_found = TRUE;
    }
}

/* Returns why it cannot be read, or NULL. */
static const char *take_open_file(Search *search, int descriptor, const char *path,
                                  gboolean must_be_own)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return g_strerror(errno);
    if (must_be_own && status.st_uid != geteuid())
        return NULL;
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_TOKEN_BYTES)
        return "it is not a regular file of at most 64 KiB";
    g_autofree char *raw = g_malloc0(status.st_size + 1);
    if (read(descriptor, raw, status.st_size) < 0)
        return g_strerror(errno);
    take_text(search, path, raw);
    return NULL;
}

/* Anybody can make a file in /tmp, so there one of another user counts as missing. */
static void take_file(Search *search, const Token *token, const char *path)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        if (token->is_required || (errno != ENOENT && path == token->paths[NAMED_FILE]))
            note_problem(search, path, g_strerror(errno));
        return;
    }
    const char *cause = take_open_file(search, descriptor, path, path == token->paths[TMP_FILE]);
    if (cause)
        note_problem(search, path, cause);
    close(descriptor);
}

static int scitokens_first(gconstpointer a, gconstpointer b, gpointer data G_GNUC_UNUSED)
{
    int order = g_str_equal(b, "scitokens.use") - g_str_equal(a, "scitokens.use");
    return order ? order : strcmp(a, b);
}

static void take_each(Search *search, const Token *token, const GList *names, gboolean is_choosy)
{
    for (; names; names = names->next) {
        g_autofree char *path = g_build_filename(token->condor_directory, names->data, NULL);
        search->is_choosy = is_choosy && !g_str_equal(names->data, "scitokens.use");
        take_file(search, token, path);
    }
}

/* HTCondor gives a job a file SERVICE.use for each service that it asked for. One that may be for
 * another service is the last resort. */
static void take_condor_files(Search *search, const Token *token)
{
    g_autoptr(GDir) directory = g_dir_open(token->condor_directory, 0, NULL);
    GQueue names = G_QUEUE_INIT;
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (*name != '.' && g_str_has_suffix(name, ".use"))
            g_queue_insert_sorted(&names, g_strdup(name), scitokens_first, NULL);
    take_each(search, token, names.head, TRUE);
    if (!search->has_found)
        take_each(search, token, names.head, FALSE);
    g_queue_clear_full(&names, g_free);
}

GPtrArray *token_candidates(const Token *token, char **hint)
{
    Search search = {g_ptr_array_new_with_free_func(g_free)};
    if (!token->is_required)
        g_ptr_array_add(search.candidates, g_strdup(""));
    if (token->value)
        take_text(&search, "BEARER_TOKEN", token->value);
    for (int i = 0; i < N_FILES; i++)
        if (token->paths[i])
            take_file(&search, token, token->paths[i]);
    if (token->condor_directory)
        take_condor_files(&search, token);
    if (token->is_required && !search.has_found)
        note_problem(&search, token->paths[NAMED_FILE], "it is empty");

    const char *usual = search.has_found
                            ? "the bearer token may have expired, or may not cover this path"
                            : "no bearer token was found (BEARER_TOKEN_FILE names its file)";
    *hint = search.problem ? search.problem : g_strdup(usual);
    return search.candidates;
}
