/* One stream of a split record: its checksum, its codec and its encoding. */
#pragma once

#include "hipo/record/directory.h"

/* The scratch that hipo_stream_load() needs, for out == NULL or otherwise. */
gsize hipo_stream_scratch_size(const HipoSplit *split, const HipoStream *stream, gboolean has_out);

/* Checks, inflates and decodes a stream, and returns its bytes or NULL. They are put in out, if
 * that is given; otherwise they lie in the scratch or the record, before HIPO_SLACK more. */
const guint8 *hipo_stream_load(const HipoSplit *split, const HipoStream *stream,
                               const HipoWorkspace *workspace, guint8 *out, GError **error);
