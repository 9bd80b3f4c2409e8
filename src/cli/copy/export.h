/* --export. */
#pragma once

#include "cli/copy/context.h"

/* Writes what the PATTERNs match. A file that cannot be read is reported and left out. Once one
 * cannot be written, no further one gets its name. */
void export_files(Context *context);
