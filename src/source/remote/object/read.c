/* Keeps the versions of a remote file apart.
 *
 * Requests are conditional, but not every server or cache obeys, so the version is worked out again
 * from each reply that has the facts. A web server sends its headers before it reads the file, and
 * XRootD sends none, so there reads are also followed by another look at the version. */
#include "source/remote/object/read.h"

#include <errno.h>

#include "source/backend.h"
#include "source/remote/object/probe.h"
#include "source/remote/object/stat.h"

typedef struct {
    Objects *objects;
    const Object *object;
    const SourceStat *stat;
    Cancel *cancel;
} Reading;

static gboolean has_headers(const Reading *reading)
{
    return g_atomic_int_get(&reading->objects->basis) == BASIS_HEADERS;
}

static const Digest *route_of(const Reading *reading)
{
    return object_route(reading->objects, reading->object, &reading->stat->version);
}

/* The version may as well have come from a listing that was wrong, and would be again. */
static gboolean fail_stale(const Reading *reading, GError **error)
{
    Objects *objects = reading->objects;
    g_atomic_int_set(&objects->trust, TRUST_NONE);
    notes_forget_stat(objects->notes, &reading->stat->identity);
    client_forget(objects->caller.client, route_of(reading));
    return source_refuse(error, ESTALE, "the file has changed on the server");
}

static gboolean check_facts(const Reading *reading, const Facts *facts, GError **error)
{
    Rule rule = reading->objects->rule;
    if (facts->is_directory || facts_make_version(facts, rule))
        return facts_match(facts, rule, reading->stat) || fail_stale(reading, error);
    return source_refuse(error, EIO, NO_VERSION_MESSAGE);
}

static gboolean check_reply(const Reading *reading, const Request *request, const Reply *reply,
                            GError **error)
{
    if (reply->status == 412 || reply->status == 416 || reply_is_empty(reply) ||
        (reply->has_range && !reply->is_encoded && reply->size != reading->stat->size))
        return fail_stale(reading, error);
    Facts facts;
    if (!facts_of_range(request, reply, &facts, error))
        return FALSE;
    if (!has_headers(reading))
        return TRUE;
    if (!check_facts(reading, &facts, error))
        return FALSE;
    notes_add_version(reading->objects->notes, &reading->stat->version, reply);
    return TRUE;
}

/* Asks for the rest after a shorter range, and afresh where a route has led to something else. */
static gboolean read_range(const Reading *reading, Request request, GError **error)
{
    const Caller *caller = &reading->objects->caller;
    gboolean may_ask_afresh = TRUE;
    while (request.length > 0) {
        g_auto(Reply) reply = {0};
        if (!client_send(caller, &request, route_of(reading), &reply, reading->cancel, error))
            return FALSE;
        gboolean is_last_word = !reply.took_route || !may_ask_afresh;
        if (check_reply(reading, &request, &reply, is_last_word ? error : NULL)) {
            request.bytes += reply.received;
            request.position += reply.received;
            request.length -= reply.received;
            continue;
        }
        client_forget(caller->client, route_of(reading));
        if (is_last_word)
            return FALSE;
        may_ask_afresh = FALSE;
    }
    return TRUE;
}

/* The stat may have come from another source for the same URL. */
static gboolean learn_basis(const Reading *reading, GError **error)
{
    SourceStat found;
    return g_atomic_int_get(&reading->objects->basis) != BASIS_UNKNOWN ||
           object_stat(reading->objects, reading->object, &found, reading->cancel, error);
}

gboolean object_read(Objects *objects, const Object *object, const SourceStat *stat,
                     guint64 position, gsize length, guint8 *bytes, Cancel *cancel, GError **error)
{
    if (position > stat->size || length > stat->size - position)
        return source_refuse(error, EIO, "the file ends before these bytes");
    if (length == 0)
        return TRUE;

    /* XRootD serves a path from the file that it has open for any other request, though that has
     * been replaced since. So reads of a new version must not overlap those of the old. */
    Reading reading = {objects, object, stat, cancel};
    if (!learn_basis(&reading, error) ||
        !batches_begin_read(objects->batches, stat, !has_headers(&reading), cancel, error))
        return FALSE;
    gboolean is_conditional = has_headers(&reading) && objects->rule != RULE_SIZE;
    g_autofree char *condition =
        is_conditional ? notes_condition(objects->notes, &stat->version) : NULL;
    gint64 start = g_get_monotonic_time();
    gboolean ok = read_range(
        &reading, (Request){object->url, METHOD_GET, condition, bytes, position, length}, error);
    batches_end_read(objects->batches, stat, length, g_get_monotonic_time() - start);
    return ok;
}

static gboolean confirm(gpointer data, GError **error)
{
    const Reading *reading = data;
    const Digest *version = &reading->stat->version;
    g_auto(Probe) probe = {0};
    gboolean answered = has_headers(reading)
                            ? probe_headers(&probe, reading->objects, reading->object, version,
                                            reading->cancel, error)
                            : probe_properties(&probe, reading->objects, reading->object,
                                               METHOD_DESCRIBE, version, reading->cancel, error);
    return answered && check_facts(reading, &probe.facts, error);
}

gboolean object_confirm(Objects *objects, const Object *object, const SourceStat *stat,
                        Cancel *cancel, GError **error)
{
    if (objects->rule != RULE_FILE || stat->size == 0)
        return TRUE;
    Reading reading = {objects, object, stat, cancel};
    return learn_basis(&reading, error) &&
           batches_confirm(objects->batches, stat, confirm, &reading, cancel, error);
}
