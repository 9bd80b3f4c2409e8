/* Banks and columns as the words of a name such as @only,BANK.COLUMN. A word is a listed name, with
 * its dots and commas percent-encoded. One that names nothing gets a complaint with the nearest. */
#pragma once

#include "view/names.h"

/* names are those of the dataset. The result may be hipo_events_schema(). */
const HipoSchema *words_find_bank(const Dataset *dataset, const Names *names, const char *word,
                                  GError **error);

/* names are those of the bank. */
gboolean words_find_column(const Dataset *dataset, const HipoSchema *bank, const Names *names,
                           const char *word, ColumnId *column, GError **error);

/* Complains if @joined would give the bank a column of this name. */
gboolean words_check_not_joined(const Dataset *dataset, const HipoSchema *bank, const char *name,
                                GError **error);

/* Levenshtein's distance, in which a change of case counts 1 and any other slip WORDS_SLIP. It
 * gives up once it has reached the limit. */
#define WORDS_SLIP 2
guint words_distance(const char *wish, const char *name, guint limit);
