/* The filesystem: the FUSE operations over an engine. */
#pragma once

#include "engine/engine.h"
#include "fs/libfuse.h"
#include "fs/loop.h"
#include "tree/journal.h"

typedef struct Fs Fs;

/* The session is made first, since mounting may need rights that are dropped before the engine
 * starts. So its user data is a Fs that is still empty. */
Fs *fs_new(void);
const struct fuse_lowlevel_ops *fs_operations(void);

/* The loop that a filesystem needs, within a quarter of the process limit if it can. Returns NULL
 * as loop_new() does. */
Loop *fs_loop_new(guint extra_reads);

/* Call this before the first request. root describes the source. With shared set, other users can
 * reach the mount, and the rights of each caller are checked at the source. */
void fs_start(Fs *fs, struct fuse_session *session, Loop *loop, Engine *engine,
              const SourceStat *root, Journal *journal, gboolean shared);

/* Fails the requests that wait, and all later ones. Call this while the loop still runs. */
void fs_stop(Fs *fs);

/* After the loop has ended, and before the session and the engine are freed. */
void fs_free(Fs *fs);
