/* Reads the XML of an S3 listing. */
#include "source/remote/s3/page.h"

#include <errno.h>
#include <string.h>

#include "source/remote/http/reply.h"
#include "source/remote/object/xml.h"
#include "source/source.h"

#define ROOT "/ListBucketResult/"

typedef struct {
    Page *page; /* whose last item is still being filled */
    gboolean is_truncated;
    gboolean is_url_encoded;
} Parser;

static void item_free(gpointer data)
{
    PageItem *item = data;
    g_free(item->key);
    g_free(item->etag);
    g_free(item);
}

void page_free(Page *page)
{
    g_ptr_array_unref(page->items);
    g_free(page->next_token);
    g_free(page);
}

static void begin_item(Page *page)
{
    g_ptr_array_add(page->items,
                    g_memdup2(&(PageItem){.size = -1, .modified = -1}, sizeof(PageItem)));
}

static void keep_text(char **field, const char *text)
{
    g_free(*field);
    *field = *text ? g_strdup(text) : NULL;
}

static gboolean take_element(const char *path, char *text, gpointer data)
{
    Parser *parser = data;
    PageItem *item = parser->page->items->pdata[parser->page->items->len - 1];
    if (g_str_equal(path, ROOT "Contents") || g_str_equal(path, ROOT "CommonPrefixes")) {
        item->is_prefix = g_str_equal(path, ROOT "CommonPrefixes");
        begin_item(parser->page);
        return item->key != NULL;
    }
    if (g_str_equal(path, ROOT "Contents/Key") || g_str_equal(path, ROOT "CommonPrefixes/Prefix")) {
        keep_text(&item->key, text);
    } else if (g_str_equal(path, ROOT "Contents/ETag")) {
        keep_text(&item->etag, text);
    } else if (g_str_equal(path, ROOT "Contents/Size") && *text) {
        item->size = parse_count(text);
        return item->size >= 0;
    } else if (g_str_equal(path, ROOT "Contents/LastModified")) {
        g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(text, NULL);
        item->modified = time ? g_date_time_to_unix(time) : -1;
    } else if (g_str_equal(path, ROOT "IsTruncated")) {
        parser->is_truncated = g_ascii_strcasecmp(text, "false") != 0;
    } else if (g_str_equal(path, ROOT "EncodingType")) {
        parser->is_url_encoded = g_str_equal(text, "url");
    } else if (g_str_equal(path, ROOT "NextContinuationToken")) {
        keep_text(&parser->page->next_token, text);
    }
    return TRUE;
}

/* S3 encodes keys as a form would: "+" is a space. */
static gboolean decode_keys(Page *page)
{
    for (guint i = 0; i < page->items->len; i++) {
        PageItem *item = page->items->pdata[i];
        g_autofree char *encoded = g_strdelimit(item->key, "+", ' ');
        item->key = g_uri_unescape_string(encoded, NULL);
        if (!item->key)
            return FALSE;
    }
    return TRUE;
}

Page *page_parse(const char *xml, gsize length, GError **error)
{
    g_autoptr(Page) page = g_new0(Page, 1);
    page->items = g_ptr_array_new_with_free_func(item_free);
    Parser parser = {page};
    begin_item(page);
    gboolean is_valid = xml_visit(xml, length, "ListBucketResult", take_element, &parser);
    g_ptr_array_remove_index(page->items, page->items->len - 1);
    if (!is_valid || (parser.is_url_encoded && !decode_keys(page))) {
        g_set_error_literal(error, SOURCE_ERROR, EIO,
                            "the server's reply is not a valid S3 listing");
        return NULL;
    }
    if (parser.is_truncated && !page->next_token) {
        g_set_error_literal(error, SOURCE_ERROR, EIO,
                            "the server cuts the listing short and gives no way to continue it "
                            "(it lacks ListObjectsV2)");
        return NULL;
    }
    if (!parser.is_truncated)
        g_clear_pointer(&page->next_token, g_free);
    return g_steal_pointer(&page);
}
