/* The whole events of an open record, for a request that has a rewrite. */
#pragma once

#include "engine/fetch/extract.h"

/* Adds what must be at hand for the next two. */
void rewriting_needs(const Task *task, HipoRecord *record, HipoNeeds *needs);

/* The block that the task waits for, pinned. */
Block *rewriting_answer(const Extraction *extraction, const Task *task, GError **error);

/* Makes that block for a task that nobody waits for yet, if there is space. */
gboolean rewriting_keep(const Extraction *extraction, const Task *task, GError **error);
