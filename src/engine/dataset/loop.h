/* A loop over the parts of one cut. It learns which columns its readers want, has the next parts
 * made ahead of them, and gives the memory of a finished part to the next. Any thread may call. */
#pragma once

#include "engine/dataset/table.h"

/* Says that a part, or a selection within one, is about to be read, and completes the request for
 * that. It may wait some seconds for the loop's first reader to show its columns. */
void loop_enter(Dataset *dataset, Request *request);

/* A stored column of such a dataset is being read, or has been to its end. */
void loop_note(Dataset *dataset, BankPart column, gboolean is_at_end);
