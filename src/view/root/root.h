/* events.root and stream.root: a dataset as a ROOT file with one TTree. */
#pragma once

#include "view/format.h"

extern const Format root_format; /* both */

/* Of a file that is open: equal for two of one dictionary if the same branches are arrays. */
guint64 root_shape(const ViewSpec *spec);
