/* Forwards each call on a source to its backend. */
#include "source/source.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

#include "source/backend.h"

#define PART_DIGITS 6

GQuark source_error_quark(void)
{
    return g_quark_from_static_string("hipofs-source-error");
}

gboolean source_fail(GError **error, int code)
{
    return source_refuse(error, code, "%s", g_strerror(code));
}

gboolean source_refuse(GError **error, int code, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(SOURCE_ERROR, code, format, arguments));
    va_end(arguments);
    return FALSE;
}

gboolean source_error_is_general(const GError *error)
{
    return error->code == EMFILE || error->code == ENFILE || error->code == ENOMEM ||
           error->code == EINTR;
}

gboolean source_is_url(const char *location)
{
    const char *scheme = g_uri_peek_scheme(location);
    return scheme && g_str_has_prefix(location + strlen(scheme), "://");
}

void source_free(Source *source)
{
    if (source)
        source->backend->free(source);
}

char *source_describe(const Source *source, const char *path)
{
    return source->backend->describe(source, path);
}

gboolean source_is_remote(const Source *source)
{
    return source->backend->is_remote;
}

gsize source_size(const Source *source)
{
    return source->size;
}

gboolean source_stat(Source *source, const char *path, SourceStat *stat, Cancel *cancel,
                     GError **error)
{
    return source->backend->stat(source, path, stat, cancel, error);
}

gsize source_length_without_part(const char *name)
{
    const char *dot = strrchr(name, '.');
    gboolean is_part =
        dot && strspn(dot + 1, G_CSET_DIGITS) == PART_DIGITS && !dot[1 + PART_DIGITS];
    return is_part ? (gsize)(dot - name) : strlen(name);
}

static gboolean fits_names(const char *const *globs, const char *name)
{
    if (!globs) {
        const char *suffix = strrchr(name, '.');
        return suffix && g_ascii_strcasecmp(suffix, ".hipo") == 0;
    }
    while (*globs && fnmatch(*globs, name, 0) != 0)
        globs++;
    return *globs != NULL;
}

gboolean source_takes_for_hipo(const Source *source, const char *name)
{
    const char *slash = strrchr(name, '/');
    name = slash ? slash + 1 : name;
    g_autofree char *first_part = g_strndup(name, source_length_without_part(name));
    return fits_names(source->names, name) || fits_names(source->names, first_part);
}

void source_entry_free(gpointer data)
{
    SourceEntry *entry = data;
    g_free(entry->name);
    g_free(entry);
}

GPtrArray *source_listing_new(void)
{
    return g_ptr_array_new_with_free_func(source_entry_free);
}

SourceEntry *source_listing_add(GPtrArray *listing, const char *name)
{
    SourceEntry *entry = g_new0(SourceEntry, 1);
    entry->name = g_strdup(name);
    g_ptr_array_add(listing, entry);
    return entry;
}

GPtrArray *source_list(Source *source, const char *path, gboolean stat_files, Cancel *cancel,
                       GError **error)
{
    return source->backend->list(source, path, stat_files, cancel, error);
}

gboolean source_read(Source *source, const char *path, const SourceStat *stat, guint64 position,
                     gsize length, guint8 *bytes, Cancel *cancel, GError **error)
{
    return source_read_unconfirmed(source, path, stat, position, length, bytes, cancel, error) &&
           source_confirm(source, path, stat, cancel, error);
}

gboolean source_read_unconfirmed(Source *source, const char *path, const SourceStat *stat,
                                 guint64 position, gsize length, guint8 *bytes, Cancel *cancel,
                                 GError **error)
{
    return source->backend->read(source, path, stat, position, length, bytes, cancel, error);
}

gboolean source_confirm(Source *source, const char *path, const SourceStat *stat, Cancel *cancel,
                        GError **error)
{
    return !source->backend->confirm || source->backend->confirm(source, path, stat, cancel, error);
}

void source_advise(Source *source, const char *path, const SourceStat *stat, guint64 position,
                   gsize length)
{
    if (source->backend->advise)
        source->backend->advise(source, path, stat, position, length);
}

void source_tidy(Source *source)
{
    if (source->backend->tidy)
        source->backend->tidy(source);
}

gboolean source_check_right(Source *source, const char *path, const Digest *version,
                            const SourceUser *user, SourceRight right, GError **error)
{
    return !source->backend->check_right ||
           source->backend->check_right(source, path, version, user, right, error);
}
