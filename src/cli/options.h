/* The options that -o takes: hipofs's own, FUSE's, and those that mount(8) passes along. */
#pragma once

#include "cli/resources.h"
#include "engine/engine.h"

/* Owns its strings, which are NULL unless given. */
typedef struct {
    guint64 threads;
    guint64 io_depth;
    guint64 memory;
    guint64 cache_size; /* 0 for the default */
    GStrv keep;
    GStrv names;
    char *match;
    char *cache_dir;    /* absolute */
    char *picks;        /* absolute */
    char *ca_file;      /* absolute */
    char *shared_index; /* absolute */
    char *token_file;
    char *profile;
    char *setuid;
    char *fsname;
    gboolean list;
    gboolean nocache;
    gboolean salvage;
    gboolean ignore_errors;
    gboolean immutable;
    gboolean allow_other;
    gboolean allow_root;
    gboolean auto_unmount;
    gboolean noexec;
    gboolean noatime;
    gboolean debug;
    gboolean remount;
    gboolean sloppy;
    GStrv contexts; /* SELinux options, whole */
} Options;

/* Sets the defaults. */
void options_init(Options *options, Resources resources);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Applies comma-separated lists, ended by NULL. Of two settings the later holds. A comma within
 * double quotes or after a backslash belongs to the value. Fails with STATUS_USAGE. */
gboolean options_parse(Options *options, const char *const *lists, GError **error);

/* These two borrow from options. */
EngineOptions options_for_engine(const Options *options);
SourceOptions options_for_source(const Options *options, const char *mountpoint);

/* Sets *picks to the source of picks=, if that was given. mountpoint may be NULL. */
gboolean options_open_picks(const Options *options, const char *mountpoint, Source **picks,
                            GError **error);

/* For MountOptions.flags. */
GStrv options_for_libfuse(const Options *options);
