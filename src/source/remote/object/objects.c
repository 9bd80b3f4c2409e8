/* Puts together the parts that the objects of a source need. */
#include "source/remote/object/objects.h"

static Token *choose_token(Service service, const SourceOptions *options)
{
    if (options->token_file && service != SERVICE_S3)
        return token_new(options->token_file);
    return service == SERVICE_FEDERATION ? token_discover() : NULL;
}

static Rule choose_rule(Service service, const SourceOptions *options)
{
    if (options->immutable)
        return RULE_SIZE;
    return service == SERVICE_S3 ? RULE_OBJECT : RULE_FILE;
}

Objects *objects_new(Service service, const SourceOptions *options, const char *ca_file,
                     Login login, const Objects *lender, GError **error)
{
    Patience patience = DEFAULT_PATIENCE;
    if (service == SERVICE_FEDERATION)
        patience.stall_seconds = FEDERATION_STALL_SECONDS;
    Client *client = lender ? lender->caller.client : client_new(ca_file, patience, error);
    if (!client)
        return NULL;
    Token *token = lender ? lender->token : choose_token(service, options);
    Rule rule = choose_rule(service, options);
    Objects *objects = g_new(Objects, 1);
    *objects = (Objects){
        .service = service,
        .rule = rule,
        .caller = {client, login, token, &objects->token_choice, service == SERVICE_FEDERATION},
        .basis = rule == RULE_FILE ? BASIS_UNKNOWN : BASIS_HEADERS,
        .is_borrower = lender != NULL,
        .token = token,
        .batches = lender ? lender->batches : batches_new(options->io_depth),
        .notes = lender ? lender->notes : notes_new(),
    };
    return objects;
}

void objects_free(Objects *objects)
{
    if (!objects->is_borrower) {
        notes_free(objects->notes);
        batches_free(objects->batches);
        g_clear_pointer(&objects->token, token_free);
        client_free(objects->caller.client);
    }
    g_free(objects);
}

void objects_tidy(Objects *objects)
{
    client_tidy(objects->caller.client);
    batches_tidy(objects->batches);
}

Object *object_new(Url *url)
{
    Object *object = g_new(Object, 1);
    *object = (Object){url, url_identity(url)};
    return object;
}

void object_free(Object *object)
{
    url_free(object->url);
    g_free(object);
}

const Digest *object_route(const Objects *objects, const Object *object, const Digest *version)
{
    return objects->service == SERVICE_FEDERATION ? &object->identity : version;
}
