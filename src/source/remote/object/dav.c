/* Reads a multistatus (RFC 4918). */
#include "source/remote/object/dav.h"

#include <errno.h>
#include <string.h>

#include "source/remote/object/xml.h"

#define RESPONSE "/multistatus/response"
#define PROPERTY RESPONSE "/propstat/prop/"

typedef struct {
    GPtrArray *entries; /* the last is still being filled */
    const Reply *reply;
} Parser;

static void entry_free(gpointer data)
{
    DavEntry *entry = data;
    g_free(entry->name);
    g_free(entry->etag);
    g_free(entry);
}

static void begin_entry(Parser *parser)
{
    DavEntry entry = {.facts = {.size = -1, .modified = -1, .now = reply_now(parser->reply)}};
    g_ptr_array_add(parser->entries, g_memdup2(&entry, sizeof entry));
}

/* The href is a path or a whole URL. XRootD does not percent-encode it. */
static void set_path(DavEntry *entry, const char *href, gboolean is_plain)
{
    const char *host = g_uri_peek_scheme(href) ? strstr(href, "://") : NULL;
    g_auto(GStrv) parts = g_strsplit(host ? strchrnul(host + strlen("://"), '/') : href, "/", -1);
    const char *last = "";
    for (char **part = parts; *part; part++) {
        entry->depth += **part != '\0';
        last = **part ? *part : last;
    }
    entry->name = is_plain ? NULL : g_uri_unescape_string(last, NULL);
    if (!entry->name)
        entry->name = g_strdup(last);
}

/* A property that the server does not know comes empty. */
static gboolean take_element(const char *path, char *text, gpointer data)
{
    Parser *parser = data;
    DavEntry *entry = parser->entries->pdata[parser->entries->len - 1];
    gboolean is_plain = parser->reply->is_from_xrootd;
    if (g_str_equal(path, RESPONSE)) {
        begin_entry(parser);
        return entry->name != NULL;
    }
    if (g_str_equal(path, RESPONSE "/href") && !entry->name)
        set_path(entry, is_plain ? text : g_strstrip(text), is_plain);
    else if (g_str_equal(path, PROPERTY "resourcetype/collection"))
        entry->facts.is_directory = TRUE;
    else if (g_str_equal(path, PROPERTY "getcontentlength") && *g_strstrip(text))
        entry->facts.size = parse_count(text);
    else if (g_str_equal(path, PROPERTY "getlastmodified") && *g_strstrip(text))
        entry->facts.modified = parse_time(text);
    else if (g_str_equal(path, PROPERTY "getetag") && *g_strstrip(text) && !entry->etag)
        entry->facts.etag = entry->etag = g_strdup(text);
    return TRUE;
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
    g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(entry_free);
    Parser parser = {entries, reply};
    begin_entry(&parser);

    /* One name that is not UTF-8 must not cost the directory. */
    g_autofree char *xml = g_utf8_make_valid(reply->document->str, (gssize)reply->document->len);
    gboolean is_valid = xml_visit(xml, strlen(xml), "multistatus", take_element, &parser);
    g_ptr_array_remove_index(entries, entries->len - 1);
    if (is_valid && put_in_order(entries))
        return g_steal_pointer(&entries);
    g_set_error_literal(error, SOURCE_ERROR, EIO,
                        "the server's reply is not a valid WebDAV listing");
    return NULL;
}
