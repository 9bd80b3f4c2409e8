/* A census: for some tables of one dataset, how many events have rows. With the rows themselves,
 * that gives the size of a format which spends bytes on an event's list of rows. */
#pragma once

#include "engine/dataset/table.h"

/* Immutable, and valid for as long as its dataset is. */
typedef struct {
    const char *location;    /* of the dataset, for messages */
    const guint64 *filled[]; /* for each table: those before each slice, and then all */
} Census;

/* tables ends with that of _events; the dataset owns it, and keeps the census under it. Without a
 * hint this uses only what is in memory, and may fail without an error. */
const Census *census_take(const GPtrArray *tables, const Request *hint, uid_t user, Cancel *cancel,
                          GError **error);
