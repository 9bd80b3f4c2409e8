/* Writing the files of one dataset. */
#pragma once

#include "cli/copy/context.h"

/* Copies these paths, which lie in one dataset or are all reports, and reports what fails. A file
 * that cannot be read is left out. If one cannot be written, no further one is published, and it
 * returns FALSE. */
gboolean transfers_run(Context *context, const GPtrArray *paths);
