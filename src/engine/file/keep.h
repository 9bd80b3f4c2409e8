/* The terms of keep=: BANK, or BANK.COLUMN.COLUMN, each name a glob. A column that the bank lacks
 * may be one of @joined. */
#pragma once

#include "engine/file/column_set.h"

/* Adds the columns of these banks that the term names. Returns NULL if each name in it has matched,
 * and otherwise what has not, for a log line and g_free(). */
char *keep_apply(const char *term, const HipoDictionary *banks, ColumnSet *kept);
