/* Finds keys, region and endpoint. Messages name a setting, and never quote its value. */
#include "source/remote/s3/aws.h"

#include <errno.h>
#include <string.h>

#include "source/backend.h"
#include "source/remote/http/environment.h"

/* GKeyFile's own message would quote the line, which may hold a key. */
static void fail_syntax(const char *path, const char *text, GError **error)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    const char *section = "";
    guint number = 0;
    for (; lines[number]; number++) {
        g_autoptr(GKeyFile) file = g_key_file_new();
        g_autofree char *alone = g_strconcat(section, lines[number], "\n", NULL);
        if (!g_key_file_load_from_data(file, alone, -1, G_KEY_FILE_NONE, NULL))
            break;
        if (strchr(lines[number], '['))
            section = "[any]\n";
    }
    g_set_error(error, SOURCE_ERROR, EINVAL,
                "%s: line %u: expected [PROFILE], or NAME = VALUE below one, in UTF-8 without a "
                "byte order mark",
                path, number + 1);
}

/* A line "SERVICE =" has indented settings below it. Those of S3 may pass for the section's own. */
static char *drop_other_services(const char *text)
{
    g_autoptr(GRegex) services =
        g_regex_new("^(?!s3\\b)\\w+[ \\t]*=[ \\t]*(\\n+[ \\t]+[^\\s[].*)++",
                    G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    return g_regex_replace_literal(services, text, -1, 0, "", 0, NULL);
}

/* A file that does not exist is an empty one. */
static GKeyFile *load_file(const char *path, GError **error)
{
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) fault = NULL;
    g_autofree char *raw = NULL;
    if (!g_file_get_contents(path, &raw, NULL, &fault)) {
        if (fault->code == G_FILE_ERROR_NOENT || fault->code == G_FILE_ERROR_NOTDIR)
            return g_steal_pointer(&file);
        g_set_error_literal(error, SOURCE_ERROR, EINVAL, fault->message);
        return NULL;
    }
    /* AWS allows what GKeyFile does not: any line end, and comments with a semicolon or after a
     * section's name. */
    g_autoptr(GRegex) comments =
        g_regex_new("^[ \\t]*(;.*|\\[[^]\\n]*\\]\\K.+)", G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GRegex) line_ends = g_regex_new("\\r\\n?", G_REGEX_RAW, 0, NULL);
    g_autofree char *lines = g_regex_replace_literal(line_ends, raw, -1, 0, "\n", 0, NULL);
    g_autofree char *text = g_regex_replace_literal(comments, lines, -1, 0, "", 0, NULL);
    g_autofree char *for_s3 = drop_other_services(text);
    if (g_key_file_load_from_data(file, for_s3, -1, G_KEY_FILE_NONE, NULL))
        return g_steal_pointer(&file);
    fail_syntax(path, text, error);
    return NULL;
}

/* Adds a section's settings to the table, under names in lower case. */
static gboolean add_section(GHashTable *values, GKeyFile *file, const char *section)
{
    g_auto(GStrv) names = g_key_file_get_keys(file, section, NULL, NULL);
    for (char **name = names; names && *name; name++) {
        g_autofree char *value = g_key_file_get_value(file, section, *name, NULL);
        if (value && *g_strstrip(value))
            g_hash_table_insert(values, g_ascii_strdown(*name, -1), g_steal_pointer(&value));
    }
    return names != NULL;
}

/* A profile may keep its endpoints in a section of their own. */
static gboolean add_services(GHashTable *values, GKeyFile *config, const char *path, GError **error)
{
    const char *name = g_hash_table_lookup(values, "services");
    g_autofree char *section = g_strconcat("services ", name, NULL);
    if (!name || add_section(values, config, section))
        return TRUE;
    return source_refuse(error, EINVAL, "%s lacks the [services] that the profile names", path);
}

static char *file_path(const char *variable, const char *name)
{
    const char *path = first_variable(variable, NULL);
    if (!path)
        return g_build_filename(g_get_home_dir(), ".aws", name, NULL);
    return g_str_has_prefix(path, "~/") ? g_build_filename(g_get_home_dir(), path + 1, NULL)
                                        : g_strdup(path);
}

/* The profile's settings from both files. Only the default profile, NULL, may be missing. */
static GHashTable *load_profile(const char *profile, GError **error)
{
    g_autofree char *config_path = file_path("AWS_CONFIG_FILE", "config");
    g_autofree char *keys_path = file_path("AWS_SHARED_CREDENTIALS_FILE", "credentials");
    g_autoptr(GKeyFile) config = load_file(config_path, error);
    g_autoptr(GKeyFile) keys = config ? load_file(keys_path, error) : NULL;
    if (!keys)
        return NULL;

    const char *name = profile ? profile : "default";
    g_autofree char *config_name = g_strconcat("profile ", name, NULL);
    g_autoptr(GHashTable) values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    gboolean found = strcmp(name, "default") == 0 && add_section(values, config, name);
    found |= add_section(values, config, config_name);
    found |= add_section(values, keys, name);
    if (found || !profile)
        return add_services(values, config, config_path, error) ? g_steal_pointer(&values) : NULL;
    g_set_error(error, SOURCE_ERROR, EINVAL, "there is no profile \"%s\" in %s or %s", profile,
                keys_path, config_path);
    return NULL;
}

static char *choose(const char *from_environment, GHashTable *profile, const char *name)
{
    return g_strdup(from_environment ? from_environment : g_hash_table_lookup(profile, name));
}

/* The three come from one place, as parts of different keys do not fit together. */
static void choose_keys(AwsSettings *settings, GHashTable *profile, gboolean profile_first)
{
    const char *key_id = first_variable("AWS_ACCESS_KEY_ID", NULL);
    const char *secret_key = first_variable("AWS_SECRET_ACCESS_KEY", NULL);
    if (!profile_first && (key_id || secret_key)) {
        settings->key_id = g_strdup(key_id);
        settings->secret_key = g_strdup(secret_key);
        settings->session_token = g_strdup(first_variable("AWS_SESSION_TOKEN", NULL));
    } else {
        settings->key_id = choose(NULL, profile, "aws_access_key_id");
        settings->secret_key = choose(NULL, profile, "aws_secret_access_key");
        settings->session_token = choose(NULL, profile, "aws_session_token");
    }
}

/* These values go into header lines and host names. */
static gboolean check_value(const char *name, const char *value, const char *pattern,
                            GError **error)
{
    if (!value || g_regex_match_simple(pattern, value, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0))
        return TRUE;
    return source_refuse(
        error, EINVAL,
        "the AWS %s holds a space, a quote, a comment or another character that it cannot have",
        name);
}

static gboolean check_settings(const AwsSettings *settings, GError **error)
{
    if (!settings->key_id != !settings->secret_key)
        return source_refuse(error, EINVAL, "the AWS credentials lack %s",
                             settings->key_id ? "the secret key (aws_secret_access_key)"
                                              : "the key's ID (aws_access_key_id)");
    return check_value("access key ID", settings->key_id, "^[!#-&(-~]+$", error) &&
           check_value("session token", settings->session_token, "^[!#-&(-~]+$", error) &&
           check_value("region", settings->region, "^[A-Za-z0-9_-]{1,64}$", error);
}

static gboolean choose_endpoint(AwsSettings *settings, GHashTable *profile, GError **error)
{
    g_autofree char *text =
        choose(first_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"), profile, "endpoint_url");
    if (!text)
        return TRUE;
    settings->endpoint = url_parse(text, NULL);
    if (settings->endpoint && !settings->endpoint->user && !settings->endpoint->query &&
        !strpbrk(text, " \t"))
        return TRUE;
    return source_refuse(error, EINVAL,
                         "the S3 endpoint must be an http:// or https:// URL with no user, query "
                         "or space");
}

AwsSettings *aws_settings_load(const char *profile, GError **error)
{
    g_autoptr(GHashTable) values = load_profile(
        profile ? profile : first_variable("AWS_PROFILE", "AWS_DEFAULT_PROFILE"), error);
    if (!values)
        return NULL;
    g_autoptr(AwsSettings) settings = g_new0(AwsSettings, 1);
    choose_keys(settings, values, profile != NULL);
    settings->region = choose(first_variable("AWS_REGION", "AWS_DEFAULT_REGION"), values, "region");
    settings->ca_file = choose(first_variable("AWS_CA_BUNDLE", NULL), values, "ca_bundle");
    if (!check_settings(settings, error) || !choose_endpoint(settings, values, error))
        return NULL;
    return g_steal_pointer(&settings);
}

void aws_settings_free(AwsSettings *settings)
{
    g_free(settings->key_id);
    g_free(settings->secret_key);
    g_free(settings->session_token);
    g_free(settings->region);
    g_free(settings->ca_file);
    g_clear_pointer(&settings->endpoint, url_free);
    g_free(settings);
}

char *aws_bucket_url(const AwsSettings *settings, const char *bucket)
{
    const Url *endpoint = settings->endpoint;
    if (endpoint)
        return g_strconcat(endpoint->origin, endpoint->path,
                           g_str_has_suffix(endpoint->path, "/") ? "" : "/", bucket, "/", NULL);

    const char *region = settings->region;
    g_autofree char *host = region ? g_strdup_printf("s3.%s.amazonaws.com%s", region,
                                                     g_str_has_prefix(region, "cn-") ? ".cn" : "")
                                   : g_strdup("s3.amazonaws.com");
    /* Amazon's certificate covers one label before the host, so a name with dots cannot go there.
     */
    if (bucket[strspn(bucket, G_CSET_a_2_z G_CSET_DIGITS "-")] == '\0')
        return g_strdup_printf("https://%s.%s/", bucket, host);
    return g_strdup_printf("https://%s/%s/", host, bucket);
}
