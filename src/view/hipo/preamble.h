/* The dictionary record of a new HIPO file: schemas, config and the names of tag bits. */
#pragma once

#include "hipo/outline/outline.h"

/* The config entries and tag names of a file, as GBytes with the nodes of each. outline may be
 * NULL. */
GPtrArray *preamble_notes(const HipoOutline *outline);

GBytes *preamble_make(const HipoDictionary *banks, const GPtrArray *notes, gboolean compress,
                      GError **error);
