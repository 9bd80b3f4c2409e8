/* Reads the XML of a multistatus (RFC 4918). Each server has prefixes of its own for the namespace,
 * so elements are known by their local names and their places. */
#include "source/remote/object/dav.h"

#include <errno.h>
#include <string.h>

#define MAX_LEVELS 32

/* <multistatus> <response> <propstat> <prop> <resourcetype> <collection> */
enum {
    ROOT_LEVEL = 1,
    RESPONSE_LEVEL,
    HREF_LEVEL,
    PROPERTY_LEVEL = 5,
    TYPE_LEVEL
};

typedef struct {
    GPtrArray *entries;
    GString *text; /* of the innermost element */
    guint level;
    DavEntry *entry;          /* that is open, or NULL */
    gboolean has_plain_paths; /* XRootD does not percent-encode them */
    gint64 now;
} Parser;

static void entry_free(gpointer data)
{
    DavEntry *entry = data;
    g_free(entry->name);
    g_free(entry->etag);
    g_free(entry);
}

static gboolean is_element(const char *name, const char *local_name)
{
    const char *colon = strchr(name, ':');
    return g_str_equal(colon ? colon + 1 : name, local_name);
}

static void reject(GError **error)
{
    g_set_error_literal(error, G_MARKUP_ERROR, G_MARKUP_ERROR_INVALID_CONTENT, "no multistatus");
}

static void on_start(GMarkupParseContext *context G_GNUC_UNUSED, const char *name,
                     const char **attributes G_GNUC_UNUSED, const char **values G_GNUC_UNUSED,
                     gpointer data, GError **error)
{
    Parser *parser = data;
    g_string_truncate(parser->text, 0);
    guint level = ++parser->level;
    if (level > MAX_LEVELS || (level == ROOT_LEVEL && !is_element(name, "multistatus"))) {
        reject(error);
    } else if (level == RESPONSE_LEVEL && is_element(name, "response")) {
        parser->entry = g_new(DavEntry, 1);
        *parser->entry = (DavEntry){.facts = {.size = -1, .modified = -1, .now = parser->now}};
        g_ptr_array_add(parser->entries, parser->entry);
    } else if (level == TYPE_LEVEL && parser->entry && is_element(name, "collection")) {
        parser->entry->facts.is_directory = TRUE;
    }
}

static void on_text(GMarkupParseContext *context G_GNUC_UNUSED, const char *text, gsize length,
                    gpointer data, GError **error G_GNUC_UNUSED)
{
    g_string_append_len(((Parser *)data)->text, text, (gssize)length);
}

/* The href is a path or a whole URL. */
static void set_path(Parser *parser, const char *href)
{
    DavEntry *entry = parser->entry;
    const char *host = g_uri_peek_scheme(href) ? strstr(href, "://") : NULL;
    g_auto(GStrv) parts = g_strsplit(host ? strchrnul(host + strlen("://"), '/') : href, "/", -1);
    const char *last = "";
    for (char **part = parts; *part; part++) {
        entry->depth += **part != '\0';
        last = **part ? *part : last;
    }
    entry->name = parser->has_plain_paths ? NULL : g_uri_unescape_string(last, NULL);
    if (!entry->name)
        entry->name = g_strdup(last);
}

static void set_property(DavEntry *entry, const char *name, const char *value)
{
    if (is_element(name, "getcontentlength")) {
        entry->facts.size = parse_count(value);
    } else if (is_element(name, "getlastmodified")) {
        entry->facts.modified = parse_time(value);
    } else if (is_element(name, "getetag")) {
        g_free(entry->etag);
        entry->facts.etag = entry->etag = g_strdup(value);
    }
}

static void on_end(GMarkupParseContext *context G_GNUC_UNUSED, const char *name, gpointer data,
                   GError **error)
{
    Parser *parser = data;
    guint level = parser->level--;
    if (!parser->entry)
        return;
    if (level == RESPONSE_LEVEL) {
        if (!parser->entry->name)
            reject(error);
        parser->entry = NULL;
    } else if (level == HREF_LEVEL && is_element(name, "href") && !parser->entry->name) {
        set_path(parser,
                 parser->has_plain_paths ? parser->text->str : g_strstrip(parser->text->str));
    } else if (level == PROPERTY_LEVEL && *g_strstrip(parser->text->str)) {
        set_property(parser->entry, name, parser->text->str); /* An unknown one comes empty. */
    }
}

static int by_depth(gconstpointer a, gconstpointer b)
{
    guint left = (*(DavEntry *const *)a)->depth;
    guint right = (*(DavEntry *const *)b)->depth;
    return (left > right) - (left < right);
}

/* A proxy or a redirect may have changed the start of all paths, so only their depth tells which
 * entry was asked for. */
static gboolean put_in_order(GPtrArray *entries)
{
    g_ptr_array_sort(entries, by_depth);
    DavEntry **entry = (DavEntry **)entries->pdata;
    for (guint i = 1; i < entries->len; i++)
        if (entry[i]->depth != entry[0]->depth + 1)
            return FALSE;
    return entries->len > 0;
}

GPtrArray *dav_parse(const Reply *reply, GError **error)
{
    if (reply->status != 207) {
        g_set_error(error, SOURCE_ERROR, ENOTSUP, "the server answered %ld", reply->status);
        return NULL;
    }
    static const GMarkupParser callbacks = {on_start, on_end, on_text};
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(entry_free);
    g_autoptr(GString) text = g_string_new(NULL);
    Parser parser = {entries, text, .has_plain_paths = reply->is_from_xrootd,
                     .now = reply_now(reply)};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&callbacks, G_MARKUP_TREAT_CDATA_AS_TEXT, &parser, NULL);

    /* One name that is not UTF-8 must not cost the directory. GMarkup's messages quote the reply,
     * which may repeat a secret. */
    g_autofree char *xml = g_utf8_make_valid(reply->document->str, (gssize)reply->document->len);
    if (g_markup_parse_context_parse(context, xml, -1, NULL) &&
        g_markup_parse_context_end_parse(context, NULL) && put_in_order(entries))
        return g_steal_pointer(&entries);
    g_set_error_literal(error, SOURCE_ERROR, EIO,
                        "the server's reply is not a valid WebDAV listing");
    return NULL;
}
