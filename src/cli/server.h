/* The process that serves a mount, from opening the source to unmounting. */
#pragma once

#include "cli/arguments.h"
#include "cli/log.h"
#include "cli/status.h"

/* mountpoint is resolved. parent is a socket to the process that waits for the mount, or -1. It
 * gets one byte once the tree is usable. With a COMMAND, the mount ends when the parent closes it,
 * or sends a byte to say that COMMAND has failed. Ends the process itself where threads that hang
 * in the source forbid a return. */
Status server_run(const Arguments *arguments, const char *mountpoint, int parent, Log *log);
