/* The dictionary record: sorts its nodes into schemas, config entries and tag names. */
#include "hipo/error.h"
#include "hipo/limits.h"
#include "hipo/outline/input.h"
#include "hipo/schema/schema.h"

#include <string.h>

enum {
    ID_JSON = HIPO_ID(120, 1),
    ID_TEXT = HIPO_ID(120, 2),
    ID_TAG_NAMES = HIPO_ID(120, 3),
    ID_HIPO3_SCHEMA = HIPO_ID(31111, 1),
    ID_CONFIG_KEY = HIPO_ID(32555, 1),
    ID_CONFIG_VALUE = HIPO_ID(32555, 2),
};

#define LAST_TAG_BIT 31

typedef struct {
    HipoOutline *outline;
    GByteArray *schemas;
    gboolean has_hipo3_schema;

    /* What the current event has shown. */
    guint32 event;
    gboolean has_text;
    GByteArray *json; /* held back until it is known whether a text comes too */
    HipoConfigEntry config;
} Preamble;

static void preamble_clear(Preamble *preamble)
{
    g_clear_pointer(&preamble->schemas, g_byte_array_unref);
    g_byte_array_unref(preamble->json);
    g_free(preamble->config.key);
    g_free(preamble->config.value);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Preamble, preamble_clear)

/* Without NULs at its end, or the byte that view/hipo/preamble.c puts after a repeated schema. */
static guint32 string_length(const HipoNode *node)
{
    guint32 length = node->length;
    while (length > 0 && (node->payload[length - 1] == '\0' || node->payload[length - 1] == 0xff))
        length--;
    return length;
}

static char *string_of(const HipoNode *node)
{
    return g_strndup((const char *)node->payload, node->length);
}

static void append_schema(Preamble *preamble, guint8 kind, const guint8 *text, guint32 length)
{
    g_byte_array_append(preamble->schemas, &kind, 1);
    g_byte_array_append(preamble->schemas, (const guint8 *)&length, sizeof length);
    g_byte_array_append(preamble->schemas, text, length);
}

static void flush_json(Preamble *preamble)
{
    if (preamble->json->len > 0)
        append_schema(preamble, preamble->has_text ? HIPO_SCHEMA_DESCRIPTIONS : HIPO_SCHEMA_JSON,
                      preamble->json->data, preamble->json->len);
    g_byte_array_set_size(preamble->json, 0);
}

static void flush_config(Preamble *preamble)
{
    HipoConfigEntry entry = preamble->config;
    if (!entry.key && !entry.value)
        return;
    entry.key = entry.key ? entry.key : g_strdup("");
    entry.value = entry.value ? entry.value : g_strdup("");
    g_array_append_val(preamble->outline->config, entry);
    preamble->config = (HipoConfigEntry){0};
}

static void end_event(Preamble *preamble)
{
    flush_json(preamble);
    flush_config(preamble);
    preamble->has_text = FALSE;
}

static void set_config_part(Preamble *preamble, char **part, const HipoNode *node)
{
    if (*part)
        flush_config(preamble);
    *part = string_of(node);
}

static gboolean check_notes(const HipoOutline *outline, GError **error)
{
    if (outline->config->len + outline->tag_names->len <= HIPO_MAX_NOTES)
        return TRUE;
    return HIPO_DAMAGED(error, "it has more than the limit of %u config entries and tag names",
                        HIPO_MAX_NOTES);
}

/* A line that is not NAME=BIT names nothing. */
static void add_tag_names(HipoOutline *outline, const HipoNode *node)
{
    g_autofree char *text = string_of(node);
    char *rest = text;
    while (rest && check_notes(outline, NULL)) {
        char *line = strsep(&rest, "\n");
        char *equals = strrchr(line, '=');
        guint64 bit = 0;
        if (equals &&
            g_ascii_string_to_unsigned(g_strstrip(equals + 1), 10, 0, LAST_TAG_BIT, &bit, NULL)) {
            HipoTagName name = {g_strndup(line, (gsize)(equals - line)), (guint)bit};
            g_array_append_val(outline->tag_names, name);
        }
    }
}

static gboolean sort_node(const HipoNode *node, gpointer data, GError **error)
{
    Preamble *preamble = data;
    if (node->event != preamble->event)
        end_event(preamble);
    preamble->event = node->event;

    switch (node->id) {
    case ID_TEXT:
        if (string_length(node) > 0) {
            append_schema(preamble, HIPO_SCHEMA_TEXT, node->payload, string_length(node));
            preamble->has_text = TRUE;
        }
        break;
    case ID_JSON:
        flush_json(preamble);
        g_byte_array_append(preamble->json, node->payload, string_length(node));
        break;
    case ID_TAG_NAMES:
        add_tag_names(preamble->outline, node);
        break;
    case ID_CONFIG_KEY:
        set_config_part(preamble, &preamble->config.key, node);
        break;
    case ID_CONFIG_VALUE:
        set_config_part(preamble, &preamble->config.value, node);
        break;
    case ID_HIPO3_SCHEMA:
        preamble->has_hipo3_schema = TRUE;
        break;
    default:
        break;
    }
    return check_notes(preamble->outline, error);
}

gboolean hipo_read_preamble(HipoInput *input, guint64 position, const HipoHeader *header,
                            HipoOutline *outline, GError **error)
{
    guint64 length = MAX(header->length, hipo_header_inflated_length(header));
    if (length > HIPO_MAX_DICTIONARY_BYTES)
        return HIPO_DAMAGED(error, "it claims %" G_GUINT64_FORMAT " bytes; the limit is %u", length,
                            HIPO_MAX_DICTIONARY_BYTES);

    g_auto(Preamble) preamble = {
        .outline = outline,
        .schemas = g_byte_array_new(),
        .json = g_byte_array_new(),
    };
    if (!hipo_input_visit(input, position, header, sort_node, &preamble, error))
        return FALSE;
    end_event(&preamble);
    if (preamble.has_hipo3_schema && preamble.schemas->len == 0) {
        hipo_error_set_hipo3(error, "its schemas are in node (31111,1)");
        return FALSE;
    }
    g_bytes_unref(outline->schemas);
    outline->schemas = g_byte_array_free_to_bytes(g_steal_pointer(&preamble.schemas));
    return check_notes(outline, error);
}
