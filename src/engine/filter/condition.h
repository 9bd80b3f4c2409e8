/* A condition: comparisons on the rows of one bank, which an event meets or not whatever dataset it
 * is in. It is immutable once they are added. */
#pragma once

#include "engine/compute/comparison.h"
#include "engine/file/dictionaries.h"
#include "engine/filter/picks.h"

typedef struct Condition Condition;

/* bank is one of the dictionary, or _events. With spares_scalers, an event also meets it if its
 * record's tag is not 0, or if it has a row in a bank of scalers or helicity flips. */
Condition *condition_new(Dictionary *dictionary, const HipoSchema *bank, gboolean spares_scalers);
Condition *condition_ref(Condition *condition);
void condition_unref(Condition *condition);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Condition, condition_unref)

/* Adds a comparison, such as "in" and "211+-211". column counts for SUBJECT_COLUMN. */
gboolean condition_add(Condition *condition, Subject subject, guint column, const char *relation,
                       const char *operand, GError **error);

/* Takes over a run list, which a row of its bank must then be in. */
gboolean condition_add_runs(Condition *condition, Picks *runs, GError **error);

/* About how many bytes of memory it takes. A run list is charged for by itself. */
gsize condition_size(const Condition *condition);

/* Folds in all that decides which events of a file meet it. member is the file's number in its
 * dataset, which counts only if a comparison looks at it. */
void condition_digest(const Condition *condition, guint32 member, Digest *digest);

/* Fails unless a file with this dictionary leaves no doubt which of its events meet it. All
 * functions below take that for granted. */
gboolean condition_check(const Condition *condition, const Dictionary *dictionary, GError **error);

/* Adds the columns that it reads of such a file. */
void condition_columns(const Condition *condition, const Dictionary *dictionary,
                       ColumnSet *columns);

/* Those of one bank, for some events of one record. */
typedef struct {
    guint8 *const *parts; /* as in a block; NULL if there are no rows */
    const GArray *ranks;  /* of the events to be judged, among those that the parts have */
} ConditionRows;

typedef struct {
    const Dictionary *dictionary; /* the file's */
    gint64 tag;
    guint32 member;

    /* The result needs to be valid only until the next call. */
    gboolean (*find)(gpointer data, const BankParts *bank, ConditionRows *rows, GError **error);
    gpointer data;
} ConditionRecord;

/* Removes from an event list those that do not meet it. Fails where find() does. */
gboolean condition_apply(const Condition *condition, const ConditionRecord *record, GArray *events,
                         GError **error);
