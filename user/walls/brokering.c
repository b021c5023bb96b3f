/* Joins the broker to a session: its socket, its CA and stand-ins, and its lines of the record. */
#include "walls/brokering.h"

#include "base/cleanup.h"
#include "config/config.h"
#include "policy/brokered.h"
#include "resolver/route.h"
#include "walls/network_wall.h"

const char *const brokering_variables[] = {
    "NODE_EXTRA_CA_CERTS", "DENO_CERT",     "SSL_CERT_FILE",     "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",      "AWS_CA_BUNDLE", "HTTPLIB2_CA_CERTS", NULL,
};

static int is_own(void *context, const struct address *address, struct error *err)
{
    cleanup_close int routes = route_open();
    const int own = routes < 0 ? routes : route_is_own(routes, address);

    (void)context;
    return own < 0 ? error_code(err, own, "cannot tell whether an address is this host's") : own;
}

static int on_request(void *journal, const struct broker_event *request, struct error *err)
{
    return journal_request(journal, request, err);
}

int brokering_open(struct broker_session session, const struct places *places,
                   const struct config *config, struct journal *journal, struct loop *loop,
                   struct broker **out, struct error *err)
{
    const struct broker_hooks hooks = {journal, is_own, on_request};
    cleanup(config_free) struct config fresh = {0};
    cleanup(buffer_free) struct buffer roots = {0};

    if (!brokered_has(session.policy, NULL, 0))
        return 0;

    int rc = config_load_if_null(&config, places, &fresh, err);
    rc = rc ?: config_read_private_roots(config, &roots, err);

    cleanup_close int proxy = rc ?: proxy_pack_file(&config->proxy, err);
    session.private_roots = buffer_text(&roots);
    session.proxy = proxy;
    return proxy < 0 ? proxy : broker_open(&session, loop, &hooks, out, err);
}

int brokering_connect(struct broker *broker, const struct policy *policy, struct error *err)
{
    if (!broker)
        return 0;

    const int listener = network_wall_open_broker(policy, err);
    return listener < 0 ? listener : broker_listen(broker, listener, err);
}

int brokering_read_added(const struct broker *broker, const struct config *config,
                         struct buffer *out, struct error *err)
{
    if (!broker)
        return config_read_private_roots(config, out, err);
    broker_add_trusted(broker, out);
    return out->failed ? error_memory(err) : 0;
}
