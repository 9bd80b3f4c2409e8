/* The saver: threads that write new blocks and habits to the disk cache. */
#pragma once

#include "engine/core/counters.h"
#include "engine/fetch/habits.h"

typedef struct Saver Saver;

/* Fails if it cannot get that many writing threads. After stopping is set, an idle mount starts no
 * writing. */
Saver *saver_new(Disk *disk, Cache *cache, Habits *habits, Counters *counters, Cancel *stopping,
                 guint writers, GError **error);
void saver_free(Saver *saver);

/* Writes all that is to be saved. Fails if any write has failed so far. */
gboolean saver_save(Saver *saver, GError **error);

/* Ends the saver's work. With saves, it first writes as saver_save() does. Returns FALSE if the
 * disk hangs; the saver must then not be freed. */
gboolean saver_finish(Saver *saver, gboolean saves);
