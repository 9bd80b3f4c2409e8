/* --cat. */
#pragma once

#include "cli/copy/context.h"

/* Prints the PATHs in their order, and stops at the first fault, which it reports. */
void cat_files(Context *context);
