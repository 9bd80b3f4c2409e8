/* Keeps the path and the text of the innermost element while GMarkup parses. */
#include "source/remote/object/xml.h"

#include <string.h>

#define MAX_PATH_BYTES 1024

typedef struct {
    const char *root;
    XmlVisitor visit;
    gpointer data;
    GString *path;
    GString *text;
    gboolean has_root;
} Parser;

static void reject(GError **error)
{
    g_set_error_literal(error, G_MARKUP_ERROR, G_MARKUP_ERROR_INVALID_CONTENT, "not a listing");
}

static void on_start(GMarkupParseContext *context G_GNUC_UNUSED, const char *name,
                     const char **attributes G_GNUC_UNUSED, const char **values G_GNUC_UNUSED,
                     gpointer data, GError **error)
{
    Parser *parser = data;
    const char *colon = strchr(name, ':');
    name = colon ? colon + 1 : name;
    if (parser->path->len == 0 ? !g_str_equal(name, parser->root)
                               : parser->path->len > MAX_PATH_BYTES)
        reject(error);
    g_string_append(g_string_append_c(parser->path, '/'), name);
    g_string_truncate(parser->text, 0);
    parser->has_root = TRUE;
}

static void on_text(GMarkupParseContext *context G_GNUC_UNUSED, const char *text, gsize length,
                    gpointer data, GError **error G_GNUC_UNUSED)
{
    g_string_append_len(((Parser *)data)->text, text, (gssize)length);
}

static void on_end(GMarkupParseContext *context G_GNUC_UNUSED, const char *name G_GNUC_UNUSED,
                   gpointer data, GError **error)
{
    Parser *parser = data;
    if (!parser->visit(parser->path->str, parser->text->str, parser->data))
        reject(error);
    g_string_truncate(parser->path, strrchr(parser->path->str, '/') - parser->path->str);
}

gboolean xml_visit(const char *xml, gsize length, const char *root, XmlVisitor visit, gpointer data)
{
    static const GMarkupParser callbacks = {on_start, on_end, on_text};
    g_autoptr(GString) path = g_string_new(NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    Parser parser = {root, visit, data, path, text};
    g_autoptr(GMarkupParseContext) context =
        g_markup_parse_context_new(&callbacks, G_MARKUP_TREAT_CDATA_AS_TEXT, &parser, NULL);
    return g_markup_parse_context_parse(context, xml, (gssize)length, NULL) &&
           g_markup_parse_context_end_parse(context, NULL) && parser.has_root;
}
