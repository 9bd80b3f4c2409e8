/* One stream of a split record: its checksum, its codec and its encoding. */
#pragma once

#include "hipo/record/directory.h"

/* Adds what hipo_stream_load() needs, for out == NULL or otherwise. */
void hipo_stream_need(const HipoSplit *split, const HipoStream *stream, gboolean has_out,
                      HipoNeeds *needs);

/* Checks, inflates and decodes a stream, and returns its bytes or NULL. They are put in out, if
 * that is given; otherwise they lie in the scratch or the record, before HIPO_SLACK more. */
const guint8 *hipo_stream_load(const HipoSplit *split, const HipoStream *stream,
                               const HipoWorkspace *workspace, guint8 *out, GError **error);
