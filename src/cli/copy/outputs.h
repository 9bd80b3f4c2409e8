/* The files that --export and --skim write. Each has a hidden name until it is whole. Any thread
 * may call these functions, and all fail with STATUS_OUTPUT. */
#pragma once

#include <glib.h>

typedef struct Outputs Outputs;
typedef struct Output Output;

Outputs *outputs_new(const char *directory, gboolean overwrite);
void outputs_free(Outputs *outputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Outputs, outputs_free)

/* No output will replace this file, by whichever name. Call it before other threads write. */
void outputs_protect(Outputs *outputs, const char *source);

/* Removes every file that is not whole, and lets no other begin, for a process about to end. */
void outputs_abandon(Outputs *outputs);

/* Fails if something is in the way of this path below the directory, or a name is too long. */
gboolean outputs_check(const Outputs *outputs, const char *path, GError **error);

/* Also makes the directories above it. */
Output *output_new(Outputs *outputs, const char *path, GError **error);

/* Removes the file, unless it was published. */
void output_free(Output *output);

gboolean output_write(const Output *output, guint64 position, gsize length, const guint8 *bytes,
                      GError **error);

/* Reads back what was written. */
gboolean output_read(const Output *output, guint64 position, gsize length, guint8 *bytes,
                     GError **error);

/* Gives the file its name. */
gboolean output_publish(Output *output, GError **error);
