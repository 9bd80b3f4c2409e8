/* What a kind of source provides to source.c. Nothing outside src/source includes this. */
#pragma once

#include "source/source.h"

/* Each function has the contract of its namesake in source.h; read, that of
 * source_read_unconfirmed(). */
typedef struct {
    gboolean is_remote;

    void (*free)(Source *source);
    char *(*describe)(const Source *source, const char *path);
    gboolean (*stat)(Source *source, const char *path, SourceStat *stat, Cancel *cancel,
                     GError **error);
    GPtrArray *(*list)(Source *source, const char *path, gboolean stat_files, Cancel *cancel,
                       GError **error);
    gboolean (*read)(Source *source, const char *path, const SourceStat *stat, guint64 position,
                     gsize length, guint8 *bytes, Cancel *cancel, GError **error);

    /* These may be NULL. Without check_right, everybody has every right. */
    gboolean (*confirm)(Source *source, const char *path, const SourceStat *stat, Cancel *cancel,
                        GError **error);
    void (*advise)(Source *source, const char *path, const SourceStat *stat, guint64 position,
                   gsize length);
    void (*tidy)(Source *source);
    gboolean (*check_right)(Source *source, const char *path, const Digest *version,
                            const SourceUser *user, SourceRight right, GError **error);

    /* For a root that stands for several sources: a SourceEntry for each, in the order given, with
     * its path as the name and with its stat if it has one. The message says where. */
    GPtrArray *(*list_given)(Source *source, Cancel *cancel, GError **error);
} SourceBackend;

/* The first member of a backend's own struct. */
struct Source {
    const SourceBackend *backend;
    const char *const *names; /* as in SourceOptions; source_new() sets it */
    gsize size;               /* see source_size() */
};

/* An empty result for list(), which frees its entries. */
GPtrArray *source_listing_new(void);

void source_entry_free(gpointer data);

/* Appends an entry with a copy of the name and a zeroed stat. The listing owns it. */
SourceEntry *source_listing_add(GPtrArray *listing, const char *name);

/* Whether a failed stat says nothing about its file, and those of other files would fail too. */
gboolean source_error_is_general(const GError *error);

/* Sets a SOURCE_ERROR with the system's words for this errno value. Returns FALSE. */
gboolean source_fail(GError **error, int code);

/* The same with words of one's own. */
gboolean source_refuse(GError **error, int code, const char *format, ...) G_GNUC_PRINTF(3, 4);
