/* Joins the broker to a session: its socket, its CA and stand-ins, and its lines of the record. */
#include "walls/brokering.h"

#include "base/cleanup.h"
#include "config/config.h"
#include "policy/brokered.h"
#include "protocol/ask.h"
#include "resolver/hosts.h"
#include "resolver/route.h"
#include "resolver/view.h"
#include "walls/network_wall.h"

#include <string.h>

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

struct listing {
    const char *host;
    struct message_names *names;
};

static int add_listed(void *context, const char *name, const struct address *address)
{
    const struct listing *listing = context;
    struct message_names *names = listing->names;

    if (strcmp(name, listing->host) == 0 && names->listed_count < MESSAGE_LISTED_MAX)
        names->listed[names->listed_count++] = *address;
    return 0;
}

static void tell_names(void *context, const char *host, struct message_names *out)
{
    const struct view *view = resolver_view(((const struct journal *)context)->resolver);
    const struct search_list *search = &view->search;

    if (!view->site)
        return;

    cleanup_fclose FILE *hosts = view_open_hosts(view);
    if (address_parse(host, &out->listed[0]) == 0)
        out->listed_count = 1;
    hosts_each(hosts, add_listed, &(struct listing){host, out});
    out->ndots = search->ndots;
    for (size_t i = 0; i < search->server_count && i < MESSAGE_SERVERS_MAX; i++)
        out->servers[out->server_count++] = search->servers[i];
    for (size_t i = 0; i < search->domains.count && i < MESSAGE_DOMAINS_MAX; i++)
        snprintf(out->domains[out->domain_count++], sizeof(out->domains[0]), "%s",
                 search->domains.items[i]);
}

static int make_socket(void *context, int family, int type)
{
    const struct socket_kind kind = {family, type};
    struct error ignored;

    (void)context;
    return monitor_ask_fd(OP_OPEN_TARGET_SOCKET, &(struct ask){ASK_DATA(kind)}, &ignored);
}

int brokering_open(struct broker_session session, const struct places *places,
                   const struct config *config, struct journal *journal, struct loop *loop,
                   struct broker **out, struct error *err)
{
    const struct broker_hooks hooks = {journal, is_own, on_request, tell_names, make_socket};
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
