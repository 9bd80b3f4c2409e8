/* The end of a Parquet file: its metadata, their length and the magic. It is never held whole. */
#pragma once

#include "view/parquet/layout.h"

/* Completes the layout. Fails for a footer that Parquet cannot describe. */
gboolean footer_measure(Layout *layout, GError **error);

/* Fills a range, which lies within the footer. */
void footer_read(const Layout *layout, Range range);
