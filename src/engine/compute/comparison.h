/* A comparison of values with numbers, such as "ge" "1.5" or "in" "211+-211". */
#pragma once

#include "base/digest.h"
#include "hipo/schema/dictionary.h"

/* What a comparison looks at. */
typedef enum {
    SUBJECT_COLUMN,
    SUBJECT_ROW,   /* a row's number within its event */
    SUBJECT_COUNT, /* how many rows of the event meet the other comparisons */
} Subject;

typedef struct {
    Subject subject;
    guint column; /* for SUBJECT_COLUMN */
    char *text;   /* such as pid.eq.11 */

    /* The rest is private. */
    HipoType type;
    guint relation;
    guint bit;
    GArray *intervals;
} Comparison;

/* An array of Comparison that owns them. */
GArray *comparisons_new(void);

/* Appends one on the rows of this bank, and returns it; or NULL. */
const Comparison *comparisons_add(GArray *comparisons, const HipoSchema *bank, Subject subject,
                                  guint column, const char *relation, const char *operand,
                                  GError **error);

static inline const Comparison *comparisons_at(const GArray *comparisons, guint index)
{
    return &g_array_index(comparisons, Comparison, index);
}

/* About how many bytes of memory they take. */
gsize comparisons_size(const GArray *comparisons);

/* Folds in all that decides its outcome for a value, however it was spelled. */
void comparison_digest(const Comparison *comparison, Digest *digest);

/* One of the values of a column of this type. */
static inline gint64 integer_at(HipoType type, gconstpointer values, gsize row)
{
    switch (type) {
    case HIPO_INT8:
        return ((const gint8 *)values)[row];
    case HIPO_INT16:
        return ((const gint16 *)values)[row];
    case HIPO_INT32:
        return ((const gint32 *)values)[row];
    case HIPO_UINT32:
        return ((const guint32 *)values)[row];
    default:
        return ((const gint64 *)values)[row];
    }
}

static inline double real_at(HipoType type, gconstpointer values, gsize row)
{
    return type == HIPO_FLOAT32 ? ((const float *)values)[row] : ((const double *)values)[row];
}

gboolean comparison_holds(const Comparison *comparison, gint64 value);

/* Clears the flag, which is 0 or 1, of each value for which it does not hold. */
void comparison_narrow(const Comparison *comparison, gconstpointer values, gsize count,
                       guint8 *flags);
