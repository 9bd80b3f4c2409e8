/* The backend for s3://. A directory is a prefix that ends in a slash and has keys under it. Where
 * a name is both a key and a prefix, a HIPO name means the key and any other name the prefix. */
#include "source/remote/s3/s3.h"

#include <errno.h>
#include <string.h>

#include "source/backend.h"
#include "source/remote/object/listing.h"
#include "source/remote/object/read.h"
#include "source/remote/object/stat.h"
#include "source/remote/s3/aws.h"
#include "source/remote/s3/page.h"

#define KEYS_PER_PAGE 1000
#define MAX_PAGES 10000
#define MAX_KEY_BYTES 1024

/* Only root_kind changes once it is made. */
typedef struct {
    Source source;
    char *bucket;
    char *root; /* the key or prefix, as it was given */
    Url *bucket_url;
    time_t created;
    gint root_kind; /* atomic; a SourceKind, and SOURCE_OTHER until it is known */

    AwsSettings *settings;
    gboolean borrows_settings;
    AwsKey key; /* borrows from settings; its id is NULL for anonymous requests */
    Objects *objects;
} S3;

static void s3_free(Source *source)
{
    S3 *s3 = (S3 *)source;
    g_clear_pointer(&s3->objects, objects_free);
    if (!s3->borrows_settings)
        g_clear_pointer(&s3->settings, aws_settings_free);
    g_clear_pointer(&s3->bucket_url, url_free);
    g_free(s3->bucket);
    g_free(s3->root);
    g_free(s3);
}

static char *as_prefix(const char *key)
{
    return g_strconcat(key, !*key || g_str_has_suffix(key, "/") ? "" : "/", NULL);
}

static char *key_of(const S3 *s3, const char *path)
{
    if (!*path)
        return g_strdup(s3->root);
    g_autofree char *prefix = as_prefix(s3->root);
    return g_strconcat(prefix, path, NULL);
}

static Object *object_of(const S3 *s3, const char *key)
{
    return object_new(url_extend(s3->bucket_url, key));
}

static char *s3_describe(const Source *source, const char *path)
{
    const S3 *s3 = (const S3 *)source;
    g_autofree char *key = key_of(s3, path);
    return g_strconcat(S3_SCHEME, s3->bucket, "/", key, NULL);
}

/* Passes a fault on, with what hipofs knows about a refusal. Returns FALSE. */
static gboolean explain(const S3 *s3, const GError *fault, GError **error)
{
    const char *hint = "";
    if (fault->code == EACCES && !s3->key.id)
        hint = "; no AWS keys were found, so the request was anonymous";
    else if (fault->code == EACCES && strpbrk(s3->key.secret, "\"' \t"))
        hint = "; the secret key holds a quote or a space, and quotes and comments count as part "
               "of it";
    return source_refuse(error, fault->code, "%s%s", fault->message, hint);
}

static char *listing_query(const char *prefix, const char *token, guint max_keys)
{
    GString *query = g_string_new(NULL);
    if (token) {
        g_string_append(query, "continuation-token=");
        g_string_append_uri_escaped(query, token, NULL, FALSE);
        g_string_append_c(query, '&');
    }
    g_string_append_printf(query, "delimiter=%%2F&encoding-type=url&list-type=2&max-keys=%u",
                           max_keys);
    if (*prefix) {
        g_string_append(query, "&prefix=");
        g_string_append_uri_escaped(query, prefix, NULL, FALSE);
    }
    return g_string_free(query, FALSE);
}

/* Returns whether to go on to the next item. */
typedef gboolean (*ItemVisitor)(const PageItem *item, gint64 now, gpointer data);

static gboolean walk_prefix(S3 *s3, const char *prefix, guint keys_per_page, ItemVisitor visit,
                            gpointer data, Cancel *cancel, GError **error)
{
    g_autoptr(GHashTable) tokens = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const char *token = NULL;
    while (g_hash_table_size(tokens) < MAX_PAGES) {
        g_autofree char *query = listing_query(prefix, token, keys_per_page);
        Url url = {s3->bucket_url->origin, s3->bucket_url->path, query};
        g_auto(Reply) reply = {0};
        if (!client_send(&s3->objects->caller, &(Request){&url}, NULL, &reply, cancel, error))
            return FALSE;
        g_autoptr(Page) page = page_parse(reply.document->str, reply.document->len, error);
        if (!page)
            return FALSE;
        for (guint i = 0; i < page->items->len; i++)
            if (!visit(page->items->pdata[i], reply_now(&reply), data))
                return TRUE;
        token = page->next_token;
        if (!token)
            return TRUE;
        if (!g_hash_table_add(tokens, g_steal_pointer(&page->next_token)))
            break;
    }
    return source_refuse(
        error, EIO, "the listing does not end: it repeats a page, or has more than %d", MAX_PAGES);
}

static Facts prefix_facts(const S3 *s3)
{
    return (Facts){.is_directory = TRUE, .modified = s3->created};
}

static gboolean note_any(const PageItem *item G_GNUC_UNUSED, gint64 now G_GNUC_UNUSED,
                         gpointer found)
{
    *(gboolean *)found = TRUE;
    return FALSE;
}

static gboolean stat_prefix(S3 *s3, const char *key, SourceStat *stat, Cancel *cancel,
                            GError **error)
{
    g_autofree char *prefix = as_prefix(key);
    gboolean exists = !*prefix; /* A bucket may be empty. */
    if (!walk_prefix(s3, prefix, 1, note_any, &exists, cancel, error))
        return FALSE;
    if (!exists)
        return source_fail(error, ENOENT);
    g_autoptr(Object) object = object_of(s3, prefix);
    Facts facts = prefix_facts(s3);
    *stat = facts_stat(&facts, RULE_SIZE, &object->identity);
    return TRUE;
}

static gboolean stat_key(S3 *s3, const char *key, SourceStat *stat, Cancel *cancel, GError **error)
{
    g_autoptr(Object) object = object_of(s3, key);
    return object_stat(s3->objects, object, stat, cancel, error);
}

static gboolean is_absent_or_hidden(const GError *fault)
{
    return fault->code == ENOENT || fault->code == EACCES;
}

/* A policy may allow only one of reading and listing, so a refusal of one rules out nothing. */
static gboolean stat_either(S3 *s3, const char *key, SourceStat *stat, Cancel *cancel,
                            GError **error)
{
    gboolean key_first = source_takes_for_hipo(&s3->source, key);
    g_autoptr(GError) first = NULL;
    g_autoptr(GError) second = NULL;
    if ((key_first ? stat_key : stat_prefix)(s3, key, stat, cancel, &first))
        return TRUE;
    if (is_absent_or_hidden(first) &&
        (key_first ? stat_prefix : stat_key)(s3, key, stat, cancel, &second))
        return TRUE;
    g_propagate_error(error, second && !is_absent_or_hidden(second) ? g_steal_pointer(&second)
                                                                    : g_steal_pointer(&first));
    return FALSE;
}

static gboolean stat_root(S3 *s3, SourceStat *stat, Cancel *cancel, GError **error)
{
    SourceKind kind = g_atomic_int_get(&s3->root_kind);
    if (kind != SOURCE_OTHER)
        return (kind == SOURCE_FILE ? stat_key : stat_prefix)(s3, s3->root, stat, cancel, error);
    if (!stat_either(s3, s3->root, stat, cancel, error))
        return FALSE;
    g_atomic_int_set(&s3->root_kind, stat->kind);
    return TRUE;
}

static gboolean s3_stat(Source *source, const char *path, SourceStat *stat, Cancel *cancel,
                        GError **error)
{
    S3 *s3 = (S3 *)source;
    g_autofree char *key = key_of(s3, path);
    g_autoptr(GError) fault = NULL;
    gboolean found = FALSE;
    if (strlen(key) > MAX_KEY_BYTES || !g_utf8_validate(key, -1, NULL))
        source_fail(&fault, ENOENT); /* S3 has no such keys, and would answer 400. */
    else if (!*path)
        found = stat_root(s3, stat, cancel, &fault);
    else if (source_takes_for_hipo(&s3->source, key))
        found = stat_either(s3, key, stat, cancel, &fault);
    else /* Other files are hidden. */
        found = stat_prefix(s3, key, stat, cancel, &fault);
    return found || explain(s3, fault, error);
}

typedef struct {
    const S3 *s3;
    const char *prefix;
    Listing *listing;
} Walk;

static gboolean add_item(const PageItem *item, gint64 now, gpointer data)
{
    const Walk *walk = data;
    if (!g_str_has_prefix(item->key, walk->prefix))
        return TRUE;
    const char *rest = item->key + strlen(walk->prefix);
    g_autofree char *name = g_strndup(rest, strcspn(rest, "/"));
    /* Some servers list the empty object that marks a directory as a key. */
    gboolean is_directory = strchr(rest, '/') != NULL;
    g_autofree char *key = g_strconcat(walk->prefix, name, is_directory ? "/" : "", NULL);
    g_autoptr(Object) object = object_of(walk->s3, key);
    Facts facts = is_directory ? prefix_facts(walk->s3)
                               : (Facts){FALSE, item->size, item->etag, item->modified, now};
    listing_add(walk->listing, name, object, &facts);
    return TRUE;
}

static GPtrArray *s3_list(Source *source, const char *path, gboolean stat_files, Cancel *cancel,
                          GError **error)
{
    S3 *s3 = (S3 *)source;
    g_autofree char *key = key_of(s3, path);
    g_autofree char *prefix = as_prefix(key);
    g_auto(Listing) listing = listing_begin(source, s3->objects, stat_files, cancel);
    g_autoptr(GError) fault = NULL;
    Walk walk = {s3, prefix, &listing};
    if (walk_prefix(s3, prefix, KEYS_PER_PAGE, add_item, &walk, cancel, &fault))
        return g_steal_pointer(&listing.entries);
    explain(s3, fault, error);
    return NULL;
}

static gboolean s3_read(Source *source, const char *path, const SourceStat *stat, guint64 position,
                        gsize length, guint8 *bytes, Cancel *cancel, GError **error)
{
    S3 *s3 = (S3 *)source;
    g_autofree char *key = key_of(s3, path);
    g_autoptr(Object) object = object_of(s3, key);
    g_autoptr(GError) fault = NULL;
    return object_read(s3->objects, object, stat, position, length, bytes, cancel, &fault) ||
           explain(s3, fault, error);
}

static void s3_tidy(Source *source)
{
    objects_tidy(((S3 *)source)->objects);
}

static const SourceBackend s3_backend = {
    .is_remote = TRUE,
    .free = s3_free,
    .describe = s3_describe,
    .stat = s3_stat,
    .list = s3_list,
    .read = s3_read,
    .tidy = s3_tidy,
};

static gboolean parse_location(S3 *s3, const char *location, GError **error)
{
    const char *bucket = location + strlen(S3_SCHEME);
    gsize length = strspn(bucket, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-");
    if (!g_ascii_isalnum(*bucket) || (bucket[length] && bucket[length] != '/'))
        return source_refuse(error, EINVAL,
                             "expected s3://BUCKET/KEY; credentials and the endpoint come from the "
                             "AWS_* variables or a profile");
    s3->bucket = g_strndup(bucket, length);
    s3->root = g_strdup(bucket[length] ? bucket + length + 1 : "");
    if (!*s3->root || g_str_has_suffix(s3->root, "/"))
        s3->root_kind = SOURCE_DIRECTORY;
    return TRUE;
}

static gboolean apply_settings(S3 *s3, const SourceOptions *options, GError **error)
{
    const S3 *lender = (const S3 *)options->lender;
    s3->borrows_settings = lender != NULL;
    s3->settings = lender ? lender->settings : aws_settings_load(options->profile, error);
    const AwsSettings *settings = s3->settings;
    if (!settings)
        return FALSE;
    g_autofree char *bucket_url = aws_bucket_url(settings, s3->bucket);
    s3->bucket_url = url_parse(bucket_url, error);
    if (!s3->bucket_url)
        return FALSE;
    s3->key = (AwsKey){settings->key_id, settings->secret_key, settings->session_token,
                       settings->region ? settings->region : "us-east-1"};
    s3->objects =
        objects_new(SERVICE_S3, options, options->ca_file ? options->ca_file : settings->ca_file,
                    (Login){s3->key.id ? &s3->key : NULL}, lender ? lender->objects : NULL, error);
    return s3->objects != NULL;
}

Source *s3_backend_new(const char *location, const SourceOptions *options, GError **error)
{
    S3 *s3 = g_new0(S3, 1);
    s3->source.backend = &s3_backend;
    s3->created = time(NULL);
    if (!parse_location(s3, location, error) || !apply_settings(s3, options, error)) {
        s3_free(&s3->source);
        return NULL;
    }
    return &s3->source;
}
