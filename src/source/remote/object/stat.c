/* Finds where a server keeps the facts of its files, and waits until they can be relied on. A time
 * is known to the second, so it makes a version only once that second is over. */
#include "source/remote/object/stat.h"

#include <errno.h>

#include "source/backend.h"
#include "source/remote/object/probe.h"

#define SETTLE_ATTEMPTS 4

static gboolean has_basis(Objects *objects, Basis basis)
{
    return g_atomic_int_get(&objects->basis) == (gint)basis;
}

/* Whether the facts will do. The first that are more than a size decide the basis. */
static gboolean accept(Objects *objects, const Facts *facts, Basis basis)
{
    if (facts->is_directory || facts->size == 0)
        return TRUE;
    if (!facts_make_version(facts, objects->rule))
        return FALSE;
    g_atomic_int_compare_and_exchange(&objects->basis, BASIS_UNKNOWN, basis);
    return has_basis(objects, basis);
}

static gboolean fail_unversioned(const GError *of_propfind, GError **error)
{
    return source_refuse(error, EIO,
                         NO_VERSION_MESSAGE "%s%s%s; -o immutable reads it all the same",
                         of_propfind ? " (PROPFIND: " : "", of_propfind ? of_propfind->message : "",
                         of_propfind ? ")" : "");
}

static gboolean pass_on(const GError *fault, GError **error)
{
    g_propagate_error(error, g_error_copy(fault));
    return FALSE;
}

static gboolean look_at_properties(Objects *objects, const Object *object, Probe *probe,
                                   Cancel *cancel, GError **error)
{
    if (!probe_properties(probe, objects, object, METHOD_DESCRIBE, NULL, cancel, error))
        return FALSE;
    if (accept(objects, &probe->facts, BASIS_PROPERTIES))
        return TRUE;
    return source_refuse(error, ENOTSUP, "the server tells no size and time");
}

/* PROPFIND comes second: for a file whose headers say too little, and for what may be a directory,
 * as it answers a range with a page or with "method not allowed". */
static gboolean look_at_headers(Objects *objects, const Object *object, Probe *probe,
                                Cancel *cancel, GError **error)
{
    g_autoptr(GError) fault = NULL;
    gboolean is_file = probe_headers(probe, objects, object, NULL, cancel, &fault);
    if (is_file && accept(objects, &probe->facts, BASIS_HEADERS))
        return TRUE;
    if (objects->service == SERVICE_S3)
        return is_file ? fail_unversioned(NULL, error) : pass_on(fault, error);
    if (!is_file && probe->reply.status != 200 && probe->reply.status != 405)
        return pass_on(fault, error);

    g_autoptr(GError) second = NULL;
    gboolean found = look_at_properties(objects, object, probe, cancel, &second);
    if (found && (is_file || probe->facts.is_directory))
        return TRUE;
    if (second && second->code == EINTR)
        return pass_on(second, error);
    return is_file ? fail_unversioned(second, error) : pass_on(fault, error);
}

/* In a federation the headers come from a cache, and each cache has its own. PROPFIND goes to the
 * origin, so there it comes first. */
static gboolean look(Objects *objects, const Object *object, Probe *probe, Cancel *cancel,
                     GError **error)
{
    if (has_basis(objects, BASIS_PROPERTIES))
        return look_at_properties(objects, object, probe, cancel, error);
    if (has_basis(objects, BASIS_UNKNOWN) && objects->service == SERVICE_FEDERATION) {
        g_autoptr(GError) fault = NULL;
        if (look_at_properties(objects, object, probe, cancel, &fault))
            return TRUE;
        if (fault->code != ENOTSUP && fault->code != EACCES)
            return pass_on(fault, error);
    }
    return look_at_headers(objects, object, probe, cancel, error);
}

static void note_version(Objects *objects, const SourceStat *stat, const Probe *probe)
{
    if (stat->kind == SOURCE_FILE)
        notes_add_version(objects->notes, &stat->version, &probe->reply);
}

/* A server may not claim a time in the future, and gives the present for it. That shows as a time
 * that stays unsettled while a strong ETag stays the same, and the version then goes without it. */
static gboolean settle(Objects *objects, const Object *object, SourceStat *stat, Cancel *cancel,
                       GError **error)
{
    Digest before = {0};
    for (int attempt = 1;; attempt++) {
        g_auto(Probe) probe = {0};
        if (!look(objects, object, &probe, cancel, error))
            return FALSE;
        Facts facts = probe.facts;
        gint64 seconds = facts_unsettled(&facts, objects->rule);
        if (seconds > 0)
            facts.modified = -1;
        *stat = facts_stat(&facts, objects->rule, &object->identity);
        if (seconds == 0 ||
            (etag_is_strong(facts.etag) && (digest_equal(&stat->version, &before) ||
                                            notes_have_version(objects->notes, &stat->version)))) {
            note_version(objects, stat, &probe);
            return TRUE;
        }
        if (attempt == SETTLE_ATTEMPTS)
            break;
        before = stat->version;
        if (!pause_for(seconds * G_TIME_SPAN_SECOND, cancel, error))
            return FALSE;
    }
    return source_refuse(
        error, EIO,
        "the server always gives the present as the file's time: it is still being "
        "written, or its time lies in the future; -o immutable reads it all the "
        "same");
}

gboolean object_stat(Objects *objects, const Object *object, SourceStat *stat, Cancel *cancel,
                     GError **error)
{
    Digest listed_as = notes_listed_as(objects->notes, &object->identity);
    if (!settle(objects, object, stat, cancel, error))
        return FALSE;
    if (stat->kind == SOURCE_FILE)
        notes_add_stat(objects->notes, &listed_as, stat);
    return TRUE;
}

static gboolean is_trusted(Objects *objects, const Object *object, const Facts *facts,
                           const SourceStat *listed, Cancel *cancel)
{
    gint needed = facts->etag ? TRUST_WITH_ETAG : TRUST_WITHOUT_ETAG;
    if (g_atomic_int_get(&objects->trust) == TRUST_UNKNOWN) {
        SourceStat own;
        gboolean agrees = object_stat(objects, object, &own, cancel, NULL) &&
                          digest_equal(&own.version, &listed->version);
        if (!cancel_is_requested(cancel))
            g_atomic_int_compare_and_exchange(&objects->trust, TRUST_UNKNOWN,
                                              agrees ? needed : TRUST_NONE);
    }
    return g_atomic_int_get(&objects->trust) == needed;
}

SourceStat object_stat_listed(Objects *objects, const Object *object, const Facts *facts,
                              Cancel *cancel)
{
    SourceStat unknown = {.size = MAX(facts->size, 0)};
    if (!facts_make_version(facts, objects->rule) || facts_unsettled(facts, objects->rule) > 0)
        return unknown;
    SourceStat stat = facts_stat(facts, objects->rule, &object->identity);
    if (stat.size == 0 || objects->rule == RULE_SIZE ||
        is_trusted(objects, object, facts, &stat, cancel) ||
        notes_recall_stat(objects->notes, &stat))
        return stat;
    return unknown;
}
