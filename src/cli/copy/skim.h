/* --skim: the selected events of a source, as HIPO files. */
#pragma once

#include "cli/copy/context.h"

/* Reports each fault to the context, and goes on with the next file. */
void skim_files(Context *context);
