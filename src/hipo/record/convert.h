/* The last step of a whole copy from a big-endian record, or for another dictionary. */
#pragma once

#include "hipo/record/copy.h"

/* Gives the banks of a copied event their new ids, and makes all values little-endian. Its headers
 * are that already. */
gboolean hipo_convert_event(const HipoRecord *record, const HipoRules *rules, guint8 *event,
                            GError **error);
