/* Splits option lists, and checks and stores each option as one table describes it. */
#include "cli/options.h"

#include <string.h>

#include "base/size.h"
#include "cli/paths.h"
#include "cli/status.h"
#include "source/location/location.h"

#define MAX_COUNT 1024
#define DEFAULT_IO_DEPTH 32
#define DEFAULT_MEMORY ((guint64)2 << 30)

typedef enum {
    KIND_ON,
    KIND_OFF,
    KIND_COUNT, /* this kind and all below take a value */
    KIND_SIZE,
    KIND_TEXT,
    KIND_PATH,
    KIND_GLOBS,
    KIND_CONTEXT,
} Kind;

typedef struct {
    const char *name;
    Kind kind;
    glong field;
    guint64 minimum;
} Rule;

#define FIELD(name) G_STRUCT_OFFSET(Options, name)

static const Rule rules[] = {
    {"threads", KIND_COUNT, FIELD(threads), 1},
    {"io_depth", KIND_COUNT, FIELD(io_depth), 1},
    {"memory", KIND_SIZE, FIELD(memory), ENGINE_MIN_MEMORY},
    {"cache_size", KIND_SIZE, FIELD(cache_size), 1 << 10},
    {"keep", KIND_GLOBS, FIELD(keep)},
    {"names", KIND_GLOBS, FIELD(names)},
    {"match", KIND_TEXT, FIELD(match)},
    {"cache_dir", KIND_PATH, FIELD(cache_dir)},
    {"shared_index", KIND_PATH, FIELD(shared_index)},
    {"picks", KIND_PATH, FIELD(picks)},
    {"ca_file", KIND_PATH, FIELD(ca_file)},
    {"token_file", KIND_PATH, FIELD(token_file)},
    {"profile", KIND_TEXT, FIELD(profile)},
    {"setuid", KIND_TEXT, FIELD(setuid)},
    {"fsname", KIND_TEXT, FIELD(fsname)},
    {"list", KIND_ON, FIELD(list)},
    {"nocache", KIND_ON, FIELD(nocache)},
    {"immutable", KIND_ON, FIELD(immutable)},
    {"salvage", KIND_ON, FIELD(salvage)},
    {"ignore_errors", KIND_ON, FIELD(ignore_errors)},
    {"allow_other", KIND_ON, FIELD(allow_other)},
    {"allow_root", KIND_ON, FIELD(allow_root)},
    {"auto_unmount", KIND_ON, FIELD(auto_unmount)},
    {"noexec", KIND_ON, FIELD(noexec)},
    {"exec", KIND_OFF, FIELD(noexec)},
    {"noatime", KIND_ON, FIELD(noatime)},
    {"atime", KIND_OFF, FIELD(noatime)},
    {"debug", KIND_ON, FIELD(debug)},
    {"remount", KIND_ON, FIELD(remount)},
    {"sloppy", KIND_ON, FIELD(sloppy)},
    {"context", KIND_CONTEXT, FIELD(contexts)},
    {"fscontext", KIND_CONTEXT, FIELD(contexts)},
    {"defcontext", KIND_CONTEXT, FIELD(contexts)},
    {"rootcontext", KIND_CONTEXT, FIELD(contexts)},
};

/* clang-format off */
static const char *const without_effect[] = {
    /* For mount(8) and systemd themselves. */
    "defaults", "auto", "noauto", "nofail", "_netdev", "user", "nouser", "users", "nousers",
    "owner", "noowner", "group", "nogroup", "comment", "helper", "uhelper",
    /* The mount is always ro,nosuid,nodev, and has no links, no locks and no access times. */
    "ro", "rw", "suid", "nosuid", "dev", "nodev", "sync", "async", "dirsync", "diratime",
    "nodiratime", "relatime", "norelatime", "strictatime", "nostrictatime", "lazytime",
    "nolazytime", "iversion", "noiversion", "mand", "nomand", "silent", "loud", "symfollow",
    "nosymfollow", "seclabel",
    /* FUSE's, for what hipofs decides itself. The kernel adds the first two to a remount. */
    "user_id", "group_id", "default_permissions", "subtype", "nonempty", "kernel_cache",
    "auto_cache", "clone_fd", "max_read", "max_threads", "max_idle_threads",
    NULL,
};
/* clang-format on */

void options_init(Options *options, Resources resources)
{
    *options = (Options){
        .threads = CLAMP(resources.cpus, 1, MAX_COUNT),
        .io_depth = DEFAULT_IO_DEPTH,
        .memory = CLAMP(resources.memory / 8, ENGINE_MIN_MEMORY, DEFAULT_MEMORY),
    };
}

void options_clear(Options *options)
{
    g_strfreev(options->keep);
    g_strfreev(options->names);
    g_free(options->match);
    g_free(options->cache_dir);
    g_free(options->shared_index);
    g_free(options->picks);
    g_free(options->ca_file);
    g_free(options->token_file);
    g_free(options->profile);
    g_free(options->setuid);
    g_free(options->fsname);
    g_strfreev(options->contexts);
}

static gboolean split_list(const char *list, GPtrArray *settings, GError **error)
{
    g_autoptr(GString) setting = g_string_new(NULL);
    gboolean quoted = FALSE;
    for (const char *at = list; *at; at++) {
        if (*at == '\\' && at[1] && strchr(",\"\\", at[1])) {
            g_string_append_c(setting, *++at);
        } else if (*at == '"') {
            quoted = !quoted;
        } else if (*at == ',' && !quoted) {
            g_ptr_array_add(settings, g_strdup(setting->str));
            g_string_truncate(setting, 0);
        } else {
            g_string_append_c(setting, *at);
        }
    }
    if (quoted)
        return status_fail(error, STATUS_USAGE, "option %s: a quote is not closed", setting->str);
    g_ptr_array_add(settings, g_strdup(setting->str));
    return TRUE;
}

static gboolean parse_count(const Rule *rule, const char *value, guint64 *count, GError **error)
{
    return g_ascii_string_to_unsigned(value, 10, rule->minimum, MAX_COUNT, count, NULL) ||
           status_fail(error, STATUS_USAGE, "%s=%s: give a whole number from %u to %u", rule->name,
                       value, (guint)rule->minimum, MAX_COUNT);
}

static gboolean parse_size(const Rule *rule, const char *value, guint64 *size, GError **error)
{
    guint64 number = 0;
    if (!size_parse(value, &number))
        return status_fail(error, STATUS_USAGE,
                           "%s=%s: give a whole number and K, M, G or T, such as 512M, up to 1 EiB",
                           rule->name, value);
    if (number < rule->minimum) {
        guint kib = (guint)(rule->minimum >> 10);
        return status_fail(error, STATUS_USAGE, "%s=%s: give at least %u%c", rule->name, value,
                           kib < 1024 ? kib : kib >> 10, kib < 1024 ? 'K' : 'M');
    }
    *size = number;
    return TRUE;
}

static gboolean parse_globs(const Rule *rule, const char *value, GStrv *globs, GError **error)
{
    g_strfreev(*globs);
    *globs = g_strsplit(value, "+", -1);
    return !g_strv_contains((const char *const *)*globs, "") ||
           status_fail(error, STATUS_USAGE, "%s=%s: a '+' needs a glob on each side", rule->name,
                       value);
}

/* A context can hold commas, so the kernel needs it in quotes. */
static void add_context(GStrv *contexts, const char *name, const char *value)
{
    guint count = *contexts ? g_strv_length(*contexts) : 0;
    *contexts = g_renew(char *, *contexts, count + 2);
    (*contexts)[count] = g_strdup_printf("%s=\"%s\"", name, value);
    (*contexts)[count + 1] = NULL;
}

static gboolean apply_rule(Options *options, const Rule *rule, const char *value, GError **error)
{
    gpointer field = G_STRUCT_MEMBER_P(options, rule->field);
    if (rule->kind == KIND_ON || rule->kind == KIND_OFF) {
        *(gboolean *)field = rule->kind == KIND_ON;
        return !value || status_fail(error, STATUS_USAGE, "option %s takes no value", rule->name);
    }
    if (!value || !*value)
        return status_fail(error, STATUS_USAGE, "option %s= needs a value", rule->name);

    switch (rule->kind) {
    case KIND_COUNT:
        return parse_count(rule, value, field, error);
    case KIND_SIZE:
        return parse_size(rule, value, field, error);
    case KIND_GLOBS:
        return parse_globs(rule, value, field, error);
    case KIND_CONTEXT:
        add_context(field, rule->name, value);
        return TRUE;
    default:
        g_free(*(char **)field);
        *(char **)field = rule->kind == KIND_PATH ? paths_absolute(value) : g_strdup(value);
        return TRUE;
    }
}

static gboolean apply_setting(Options *options, const char *setting, GError **error)
{
    const char *equals = strchr(setting, '=');
    g_autofree char *name =
        equals ? g_strndup(setting, (gsize)(equals - setting)) : g_strdup(setting);
    for (gsize i = 0; i < G_N_ELEMENTS(rules); i++)
        if (g_str_equal(name, rules[i].name))
            return apply_rule(options, &rules[i], equals ? equals + 1 : NULL, error);

    return *setting == '\0' || options->sloppy || g_strv_contains(without_effect, name) ||
           g_ascii_strncasecmp(name, "x-", 2) == 0 ||
           status_fail(error, STATUS_USAGE, "unknown option '%s'", name);
}

gboolean options_parse(Options *options, const char *const *lists, GError **error)
{
    g_autoptr(GPtrArray) settings = g_ptr_array_new_with_free_func(g_free);
    for (; *lists; lists++)
        if (!split_list(*lists, settings, error))
            return FALSE;

    options->sloppy = g_ptr_array_find_with_equal_func(settings, "sloppy", g_str_equal, NULL);
    for (guint i = 0; i < settings->len; i++)
        if (!apply_setting(options, settings->pdata[i], error))
            return FALSE;
    return TRUE;
}

EngineOptions options_for_engine(const Options *options)
{
    return (EngineOptions){
        .threads = (guint)options->threads,
        .io_depth = (guint)options->io_depth,
        .memory = options->memory,
        .keep = (const char *const *)options->keep,
        .match = options->match,
        .salvage = options->salvage,
        .cache = !options->nocache,
        .cache_dir = options->cache_dir,
        .cache_size = options->cache_size,
        .shared_index = options->shared_index,
    };
}

SourceOptions options_for_source(const Options *options, const char *mountpoint)
{
    return (SourceOptions){
        .io_depth = (guint)options->io_depth,
        .mountpoint = mountpoint,
        .profile = options->profile,
        .ca_file = options->ca_file,
        .token_file = options->token_file,
        .immutable = options->immutable,
        .names = (const char *const *)options->names,
    };
}

gboolean options_open_picks(const Options *options, const char *mountpoint, Source **picks,
                            GError **error)
{
    if (!options->picks)
        return TRUE;
    if (!g_file_test(options->picks, G_FILE_TEST_IS_DIR))
        return status_fail(error, STATUS_USAGE, "picks=%s: give a directory that exists",
                           options->picks);
    *picks = source_new(options->picks, &(SourceOptions){.io_depth = 1, .mountpoint = mountpoint},
                        error);
    return *picks != NULL;
}

GStrv options_for_libfuse(const Options *options)
{
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    if (options->allow_root)
        g_strv_builder_add(flags, "allow_root");
    else if (options->allow_other)
        g_strv_builder_add(flags, "allow_other");
    if (options->noexec)
        g_strv_builder_add(flags, "noexec");
    if (options->noatime)
        g_strv_builder_add(flags, "noatime");
    if (options->debug)
        g_strv_builder_add(flags, "debug");
    for (char **context = options->contexts; context && *context; context++)
        g_strv_builder_add(flags, *context);
    return g_strv_builder_end(flags);
}
