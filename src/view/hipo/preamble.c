/* Each schema is an event, with a text and the JSON that has its descriptions. So is each note,
 * which is a config entry or the tag names.
 *
 * The C++ library parses a schema's text from every event, and aborts where there is none. oxihipo
 * looks for a note only where it finds no schema. So a note comes with the first text again, and a
 * byte behind it that is no UTF-8: the one ignores that byte, and the other the whole text. */
#include "view/hipo/preamble.h"

#include "hipo/error.h"
#include "hipo/limits.h"
#include "view/hipo/wire.h"
#include "view/json/json.h"

enum {
    ID_JSON = HIPO_ID(120, 1),
    ID_TEXT = HIPO_ID(120, 2),
    ID_TAG_NAMES = HIPO_ID(120, 3),
    ID_CONFIG_KEY = HIPO_ID(32555, 1),
    ID_CONFIG_VALUE = HIPO_ID(32555, 2),
};

#define NODE_STRING 6

/* A record's index and events. */
typedef struct {
    GByteArray *index;
    GByteArray *events;
} Draft;

static void add_node(GByteArray *nodes, guint32 id, const char *text)
{
    guint32 length = text ? (guint32)strlen(text) : 0;
    guint64 header = hipo_node_header(id, NODE_STRING, length);
    if (text) {
        g_byte_array_append(nodes, (const guint8 *)&header, sizeof header);
        g_byte_array_append(nodes, (const guint8 *)text, length);
    }
}

/* A text that is NULL has no node. */
static GBytes *two_nodes(guint32 id, const char *text, guint32 second_id, const char *second_text)
{
    GByteArray *nodes = g_byte_array_new();
    add_node(nodes, id, text);
    add_node(nodes, second_id, second_text);
    return g_byte_array_free_to_bytes(nodes);
}

static char *type_text(const HipoColumn *column)
{
    char letter = "BSILFD"[column->type];
    return column->is_array ? g_strdup_printf("%c#%u", letter, column->length)
                            : g_strdup_printf("%c", letter);
}

/* NULL for names that only JSON can spell, which is then where they came from. */
static char *schema_text(const HipoSchema *bank)
{
    guint32 id = bank->id;
    gboolean fits = !strstr(bank->name, "}{");
    GString *text = g_string_new(NULL);
    g_string_printf(text, "{%s/%u/%u}{", bank->name, HIPO_ID_GROUP(id), HIPO_ID_ITEM(id));
    for (guint c = 0; c < bank->n_columns; c++) {
        const HipoColumn *column = &bank->columns[c];
        g_autofree char *type = type_text(column);
        g_string_append_printf(text, "%s%s/%s", c ? "," : "", column->name, type);
        fits = fits && *column->name != ' ' && !strchr(column->name, ',');
    }
    return g_string_free(g_string_append_c(text, '}'), !fits);
}

static char *schema_json(const HipoSchema *bank)
{
    guint32 id = bank->id;
    json_t *entries = json_array();
    for (guint c = 0; c < bank->n_columns; c++) {
        const HipoColumn *column = &bank->columns[c];
        g_autofree char *type = type_text(column);
        json_array_append_new(entries,
                              json_pack("{sossso}", "name", json_text(column->name), "type", type,
                                        "info", json_text(column->description)));
    }
    g_autoptr(json_t) schema = json_pack("{sosisisoso}", "name", json_text(bank->name), "group",
                                         (int)HIPO_ID_GROUP(id), "item", (int)HIPO_ID_ITEM(id),
                                         "info", json_text(bank->description), "entries", entries);
    return json_dumps(schema, JSON_COMPACT);
}

GPtrArray *preamble_notes(const HipoOutline *outline)
{
    GPtrArray *notes = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
    if (!outline)
        return notes;
    for (guint i = 0; i < outline->config->len; i++) {
        const HipoConfigEntry *entry = &g_array_index(outline->config, HipoConfigEntry, i);
        g_ptr_array_add(notes, two_nodes(ID_CONFIG_KEY, entry->key, ID_CONFIG_VALUE, entry->value));
    }
    g_autoptr(GString) lines = g_string_new(NULL);
    for (guint i = 0; i < outline->tag_names->len; i++) {
        const HipoTagName *tag = &g_array_index(outline->tag_names, HipoTagName, i);
        g_string_append_printf(lines, "%s=%u\n", tag->name, tag->bit);
    }
    if (lines->len > 0)
        g_ptr_array_add(notes, two_nodes(ID_TAG_NAMES, lines->str, 0, NULL));
    return notes;
}

/* An event of a text, which may be NULL, and further nodes. */
static void add_event(const Draft *draft, const char *text, GBytes *nodes)
{
    guint start = draft->events->len;
    g_byte_array_set_size(draft->events, start + HIPO_EVENT_HEADER_BYTES);
    add_node(draft->events, ID_TEXT, text);
    g_byte_array_append(draft->events, g_bytes_get_data(nodes, NULL),
                        (guint)g_bytes_get_size(nodes));
    guint32 length = draft->events->len - start;
    hipo_event_header(draft->events->data + start, length, 0);
    g_byte_array_append(draft->index, (const guint8 *)&length, sizeof length);
}

static gboolean fits(const Draft *draft)
{
    return wire_bound(draft->index->len + draft->events->len) <= HIPO_MAX_DICTIONARY_BYTES;
}

GBytes *preamble_make(const HipoDictionary *banks, const GPtrArray *notes, gboolean compress,
                      GError **error)
{
    g_autoptr(GByteArray) plain = g_byte_array_new();
    g_autoptr(GByteArray) events = g_byte_array_new();
    Draft draft = {plain, events};
    g_autofree char *repeated = NULL;
    for (guint i = 0; i < hipo_dictionary_count(banks) && fits(&draft); i++) {
        const HipoSchema *bank = hipo_dictionary_at(banks, i);
        if (bank->n_columns == 0)
            continue;
        g_autofree char *text = schema_text(bank);
        g_autofree char *json = schema_json(bank);
        /* Descriptions that are too long for a reader are better lost than the schema. */
        gboolean has_json = !text || strlen(json) <= HIPO_MAX_JSON_BYTES;
        g_autoptr(GBytes) nodes = two_nodes(ID_JSON, has_json ? json : NULL, 0, NULL);
        add_event(&draft, text, nodes);
        if (text && !repeated)
            repeated = g_strconcat(text, "\xff", NULL);
    }
    for (guint i = 0; i < notes->len && fits(&draft); i++)
        add_event(&draft, repeated, notes->pdata[i]);
    if (!fits(&draft)) {
        g_set_error(error, HIPO_ERROR, HIPO_ERROR_LOSSY,
                    "the dictionary of a new HIPO file would exceed the limit of %u bytes",
                    HIPO_MAX_DICTIONARY_BYTES);
        return NULL;
    }

    WireRecord record = {plain->len / sizeof(guint32), events->len};
    g_byte_array_append(plain, events->data, events->len);
    guint8 *bytes = g_malloc(wire_bound(plain->len));
    wire_write_record(&record, plain->data, compress, bytes);
    return g_bytes_new_take(bytes, wire_record_length(&record));
}
