/* schema.json: what the dictionary says of one bank. It needs no data, so damage leaves it be. */
#include "engine/compute/formula.h"
#include "view/format.h"
#include "view/json/json.h"

#include <string.h>

static json_t *describe_formula(const Formula *formula)
{
    const HipoSchema *bank = formula_bank(formula);
    json_t *columns = json_array();
    for (guint i = 0; i < formula->n_columns; i++)
        json_array_append_new(columns, json_text(bank->columns[formula->columns[i]].name));
    json_t *conditions = json_array();
    for (guint i = 0; i < formula->comparisons->len; i++)
        json_array_append_new(conditions, json_text(comparisons_at(formula->comparisons, i)->text));
    json_t *unmatched = formula->kind >= FORMULA_P
                            ? json_null()
                            : json_integer(formula->kind == FORMULA_ROW ? -1 : 0);
    return json_pack("{sososs?soso}", "bank", json_text(bank->name), "columns", columns, "by",
                     formula->pindex == NO_COLUMN ? NULL : "pindex", "conditions", conditions,
                     "unmatched", unmatched);
}

static json_t *describe_columns(const HipoSchema *bank, const Names *names)
{
    json_t *columns = json_array();
    for (guint i = 0; i < bank->n_columns; i++) {
        const HipoColumn *column = &bank->columns[i];
        json_t *entry = json_object();
        json_object_set_new(entry, "name", json_text(column->name));
        json_object_set_new(entry, "file",
                            json_string(names_of_column(names, (ColumnId){COLUMN_VALUES, i})));
        json_object_set_new(entry, "dtype", json_string(format_dtype(column->type)));
        json_object_set_new(entry, "length", json_count(column->length));
        json_object_set_new(entry, "array", json_boolean(column->is_array));
        json_object_set_new(entry, "description", json_text(column->description));
        if (column->formula)
            json_object_set_new(entry, "joined", describe_formula(column->formula));
        json_array_append_new(columns, entry);
    }
    return columns;
}

static char *render(const HipoSchema *bank)
{
    g_autoptr(Names) names = names_of_bank(bank);
    gboolean has_id = bank->id != HIPO_ID_EVENTS;
    g_autoptr(json_t) schema = json_object();

    json_object_set_new(schema, "name", json_text(bank->name));
    json_object_set_new(schema, "group",
                        has_id ? json_count(HIPO_ID_GROUP(bank->id)) : json_null());
    json_object_set_new(schema, "item", has_id ? json_count(HIPO_ID_ITEM(bank->id)) : json_null());
    json_object_set_new(schema, "description", json_text(bank->description));
    json_object_set_new(schema, "columns", describe_columns(bank, names));
    json_object_set_new(schema, "offsets_file",
                        json_string(names_of_column(names, (ColumnId){COLUMN_OFFSETS})));
    json_object_set_new(schema, "entry_file",
                        json_string(names_of_column(names, (ColumnId){COLUMN_ENTRY})));
    json_object_set_new(schema, "row_file",
                        json_string(names_of_column(names, (ColumnId){COLUMN_ROW})));
    return json_render(schema);
}

static gboolean schema_size(const ViewSpec *spec, guint64 *size, G_GNUC_UNUSED Cancel *cancel,
                            G_GNUC_UNUSED GError **error)
{
    g_autofree char *text = render(spec->bank);
    *size = strlen(text);
    return TRUE;
}

static gpointer schema_open(const ViewSpec *spec, G_GNUC_UNUSED Cancel *cancel,
                            G_GNUC_UNUSED GError **error)
{
    return format_whole_new(spec, render(spec->bank));
}

const Format schema_format = {format_size_is_always_known, schema_size, schema_open,
                              format_whole_read, format_whole_free};
