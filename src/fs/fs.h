/* The filesystem: the FUSE operations over an engine. */
#pragma once

#include "engine/engine.h"
#include "fs/libfuse.h"
#include "fs/loop.h"
#include "tree/journal.h"

typedef struct Fs Fs;

/* Returns an empty Fs, to be the session's user data. fs_start() fills it later, because mounting
 * may need rights that are dropped before the engine starts. */
Fs *fs_new(void);
const struct fuse_lowlevel_ops *fs_operations(void);

/* Starts the threads that serve requests. It takes at most a quarter of `ulimit -u`, unless that is
 * too few to work with. Fails as loop_new() does. */
Loop *fs_loop_new(guint extra_reads);

/* Call this before the first request. root describes the source. With shared set, other users can
 * reach the mount, and the rights of each caller are checked at the source. */
void fs_start(Fs *fs, struct fuse_session *session, Loop *loop, Engine *engine,
              const SourceStat *root, Journal *journal, gboolean shared);

/* Fails the requests that wait, and all later ones. Call this while the loop still runs. */
void fs_stop(Fs *fs);

/* After the loop has ended, and before the session and the engine are freed. */
void fs_free(Fs *fs);
