/* events.root and stream.root: a dataset as a ROOT file with one TTree. */
#pragma once

#include "view/format.h"

extern const Format root_format; /* both */
