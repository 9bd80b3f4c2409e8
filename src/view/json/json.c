/* What the JSON files share, on top of jansson. */
#include "view/json/json.h"

#include <stdlib.h>

json_t *json_text(const char *bytes)
{
    g_autofree char *valid = g_utf8_make_valid(bytes, -1);
    return json_string(valid);
}

json_t *json_count(guint64 count)
{
    return json_integer((json_int_t)count);
}

char *json_render(const json_t *value)
{
    char *dump = json_dumps(value, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
    if (!dump)
        g_error("out of memory for JSON");
    char *text = g_strconcat(dump, "\n", NULL);
    free(dump);
    return text;
}
