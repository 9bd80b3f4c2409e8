/* A loop over the parts of one cut. It learns which columns its readers want, has the next parts
 * made ahead of them, and gives the memory of a finished part to the next. Any thread may call. */
#pragma once

#include "engine/dataset/table.h"

/* Says that a part, or a selection within one, is about to be read, and completes the request for
 * that. It may wait some seconds for the loop's first reader to show its columns. */
void loop_enter(Dataset *dataset, Request *request);

/* Such a dataset's stored column has been read to its end. */
void loop_note(Dataset *dataset, BankPart column);
