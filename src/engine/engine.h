/* The engine: everything between a source and "rows a to b of this column". This folder only wires
 * together the parts in those below it.
 *
 * Calls into the engine block, and may come from any thread. One that was cancelled may be made
 * again. Their messages say which file, and where in it. */
#pragma once

#include "engine/catalog/catalog.h"
#include "engine/core/error.h"
#include "engine/core/options.h"
#include "engine/core/shares.h"

typedef struct Engine Engine;

/* Starts its threads, or fails with a G_THREAD_ERROR. Under a tight process limit it lowers
 * threads= and io_depth=. The source must outlive the engine. */
Engine *engine_new(Source *source, const EngineOptions *options, GError **error);

/* Makes all calls that wait fail, and writes what the disk cache still lacks. Returns FALSE if a
 * read hangs in the source, or the disk cache does; the engine must then not be freed. */
gboolean engine_stop(Engine *engine);

/* The same, but it writes nothing more. */
gboolean engine_halt(Engine *engine);

/* After either, and once all datasets and readers are released. */
void engine_free(Engine *engine);

Catalog *engine_catalog(Engine *engine);
Source *engine_source(Engine *engine);

/* Those in force. */
const EngineOptions *engine_options(Engine *engine);

/* Counts memory of the layers above against memory=, and evicts for it; negative to return it. */
void engine_charge(Engine *engine, gssize bytes);

/* index_file(), for an engine that has a disk cache. */
gboolean engine_index(Engine *engine, const char *path, Cancel *cancel, GError **error);

EngineStats engine_stats(Engine *engine);

/* An EnginePass for each running pass. */
GArray *engine_passes(Engine *engine);
