/* Asks for facts, and checks the replies to ranges. */
#include "source/remote/object/probe.h"

#include <errno.h>

#include "source/backend.h"
#include "source/remote/object/dav.h"

void probe_clear(Probe *probe)
{
    reply_clear(&probe->reply);
    g_clear_pointer(&probe->entries, g_ptr_array_unref);
}

gboolean reply_is_empty(const Reply *reply)
{
    return reply->status == 200 && reply->content_length == 0 && !reply->has_range;
}

/* Or NULL. Some servers answer a range with 200, so it is Content-Range that counts. */
static const char *find_fault(const Request *request, const Reply *reply)
{
    gboolean is_whole = reply->status == 200 && !reply->has_range;
    if (is_whole && reply->is_web_page)
        return "the server ignores Range and sends a web page, perhaps a login form or an index";
    if (reply->is_encoded)
        return "the server compresses the body (Content-Encoding), so ranges of the file cannot "
               "be read";
    if (is_whole) {
        gboolean is_all = request->position == 0 && reply->received == request->length &&
                          reply->content_length == (gint64)request->length;
        return is_all ? NULL : "the server ignores Range requests";
    }
    if (!reply_has_content(reply) || !reply->has_range)
        return "the server's reply has no Content-Range with a range and the file's size";
    if (reply->position != request->position || reply->length != reply->received ||
        reply->overflowed)
        return "the server sent another range than was asked for";
    return NULL;
}

static Facts facts_of(const Reply *reply, guint64 size)
{
    return (Facts){FALSE, (gint64)size, reply->etag, reply->modified, reply_now(reply)};
}

gboolean facts_of_range(const Request *request, const Reply *reply, Facts *facts, GError **error)
{
    const char *fault = find_fault(request, reply);
    if (fault)
        return source_refuse(error, EIO, "%s", fault);
    *facts = facts_of(reply, reply->has_range ? reply->size : request->length);
    return TRUE;
}

/* Asks for the first byte, since a presigned URL allows no HEAD. */
gboolean probe_headers(Probe *probe, const Objects *objects, const Object *object,
                       const Digest *version, Cancel *cancel, GError **error)
{
    guint8 byte = 0;
    Request request = {.url = object->url, .bytes = &byte, .length = 1};
    Reply *reply = &probe->reply;
    if (!client_send(&objects->caller, &request, object_route(objects, object, version), reply,
                     cancel, error))
        return FALSE;
    if (reply->status != 416 && !reply_is_empty(reply))
        return facts_of_range(&request, reply, &probe->facts, error);
    probe->facts = facts_of(reply, 0);
    return TRUE;
}

gboolean probe_properties(Probe *probe, const Objects *objects, const Object *object, Method method,
                          const Digest *version, Cancel *cancel, GError **error)
{
    probe_clear(probe);
    if (!client_send(&objects->caller, &(Request){object->url, method},
                     object_route(objects, object, version), &probe->reply, cancel, error))
        return FALSE;
    probe->entries = dav_parse(&probe->reply, error);
    if (probe->entries)
        probe->facts = ((DavEntry *)probe->entries->pdata[0])->facts;
    return probe->entries != NULL;
}
