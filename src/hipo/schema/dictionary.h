/* Schemas, and the dictionary that holds those of one file. All are immutable once made. */
#pragma once

#include <glib.h>

typedef enum {
    HIPO_INT8,
    HIPO_INT16,
    HIPO_INT32,
    HIPO_INT64,
    HIPO_FLOAT32,
    HIPO_FLOAT64,
    HIPO_UINT32, /* event tags only */
} HipoType;

/* A bank's id is group << 8 | item. A composite's has HIPO_ID_COMPOSITE set as well. */
#define HIPO_ID(group, item) ((guint32)(group) << 8 | (guint32)(item))
#define HIPO_ID_GROUP(id) ((id) >> 8 & 0xffffU)
#define HIPO_ID_ITEM(id) ((id)&0xffU)
#define HIPO_ID_COMPOSITE (1U << 24)
#define HIPO_ID_EVENTS (1U << 25)

/* Names and descriptions are the file's bytes, and need not be UTF-8. */
typedef struct {
    const char *name;        /* may repeat within a bank */
    const char *description; /* "" if there is none */
    HipoType type;
    gboolean is_array;             /* declared with '#', even as '#1' */
    guint32 length;                /* values in a row */
    guint32 width;                 /* bytes in a row */
    const struct Formula *formula; /* NULL, except for a column that the engine computes */
} HipoColumn;

typedef struct {
    const char *name; /* may repeat within a dictionary, under another id */
    const char *description;
    guint32 id;
    guint n_columns;
    const HipoColumn *columns;
    guint32 row_width;
    gboolean ambiguous; /* another schema has this id, so its rows are counted as bytes */
} HipoSchema;

typedef struct HipoDictionary HipoDictionary;

guint hipo_type_size(HipoType type);

static inline gboolean hipo_type_is_real(HipoType type)
{
    return type == HIPO_FLOAT32 || type == HIPO_FLOAT64;
}

/* The made-up bank "_events", of id HIPO_ID_EVENTS. Its columns are these, in this order. */
const HipoSchema *hipo_events_schema(void);
enum {
    HIPO_EVENTS_TAG,
    HIPO_EVENTS_RECORD_TAG,
    HIPO_EVENTS_FILE,
};

/* Parses HipoOutline.schemas. An exact repeat of a schema counts once. One that cannot be parsed is
 * left out and named by hipo_dictionary_faults(); a dictionary beyond the limits is an error. */
HipoDictionary *hipo_dictionary_parse(GBytes *schemas, GError **error);

/* Makes a dictionary from deep copies of these schemas, as they are. Ids may repeat. */
HipoDictionary *hipo_dictionary_new(const HipoSchema *schemas, guint n_schemas);

void hipo_dictionary_free(HipoDictionary *dictionary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(HipoDictionary, hipo_dictionary_free)

guint hipo_dictionary_count(const HipoDictionary *dictionary);
const HipoSchema *hipo_dictionary_at(const HipoDictionary *dictionary, guint index);

/* The first schema of this id, or NULL. */
const HipoSchema *hipo_dictionary_find(const HipoDictionary *dictionary, guint32 id);

/* A message for each schema that was left out. */
const GPtrArray *hipo_dictionary_faults(const HipoDictionary *dictionary);

/* About how many bytes of memory it takes. */
gsize hipo_dictionary_size(const HipoDictionary *dictionary);

/* A composite as a schema named GROUP_ITEM with columns c0, c1, ...; NULL for a malformed format.
 * The id has HIPO_ID_COMPOSITE set. The result is one allocation, for g_free(). */
HipoSchema *hipo_composite_schema(guint32 id, const char *format);
