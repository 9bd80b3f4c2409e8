/* A run list: a pick file whose lines are RUN, RUN EVENT or RUN FIRST LAST. */
#pragma once

#include "engine/compute/rows.h"
#include "engine/filter/picks.h"

/* Lists that cover the same events get the same numbers, however they were written. */
extern const PicksFormat runs_format;

/* Where RUN::config has them. */
typedef struct {
    guint run;
    guint event;
} RunColumns;

gboolean runs_find_columns(const HipoSchema *bank, RunColumns *columns, GError **error);

/* Lowers the flag of each row of that bank that the list lacks. */
gboolean runs_compare(const Picks *runs, Rows *rows, const HipoSchema *bank, RunColumns columns,
                      guint8 *flags, GError **error);
