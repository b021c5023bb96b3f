#include "walls/proxying.h"

#include "base/cleanup.h"
#include "policy/range.h"
#include "protocol/ask.h"
#include "walls/network_wall.h"

/* The kernel has judged the connection, but a rule may have ended since, and a stand-in can be
 * allowed by a rule for a network that happens to hold it. */
static const char *host_of(void *context, const struct address *address, uint16_t port,
                           char spare[INET6_ADDRSTRLEN])
{
    const struct walls *walls = context;
    const struct policy *policy = walls->policy;
    const struct verdict by_address = match_address(policy, address, IPPROTO_TCP, port);

    if (!proxy_is_stand_in(address))
        return (by_address.allowed || policy->audit) && range_of(address) != RANGE_LOCAL
                   ? address_format(address, spare)
                   : NULL;

    const char *name = resolver_name_of(walls->journal.resolver, address);
    if (!name || policy->audit)
        return name;

    const struct verdict by_name = match_name(policy, name, IPPROTO_TCP, port);
    return by_name.allowed || (by_address.allowed && !by_name.rule) ? name : NULL;
}

/* Whoever could talk to the proxy itself would reach any destination. */
static int on_proxy(void *context, const struct address *address, struct error *err)
{
    const struct walls *walls = context;

    return network_wall_close_proxy(address, walls->config.proxy.port, err)
               ?: monitor_ask(OP_REJUDGE, NULL, err);
}

static int on_failure(void *context, const struct address *address, uint16_t port,
                      const char *cause, struct error *err)
{
    struct journal *journal = &((struct walls *)context)->journal;
    const struct event event = {.type = EVENT_CONNECT,
                                .verdict = VERDICT_ALLOW,
                                .reason = REASON_PROXY_FAILED,
                                .protocol = "tcp",
                                .address = address,
                                .port = port,
                                .host = resolver_name_of(journal->resolver, address),
                                .message = cause};

    /* The connection's own line comes first. */
    const int rc = journal_drain(journal, err);
    return rc < 0 ? rc : journal_add(journal, &event, err);
}

static bool may_reach_port(const struct policy *policy, uint16_t port)
{
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct destination *to = &policy->net[i].destination;

        if (!policy->net[i].deny && (to->protocols & PROTOCOL_TCP) && to->port_low <= port &&
            port <= to->port_high)
            return true;
    }
    return false;
}

int proxying_guard(struct walls *walls, struct error *err)
{
    struct tunnels *tunnels = walls->journal.tunnels;

    return tunnels && may_reach_port(walls->policy, walls->config.proxy.port)
               ? tunnels_locate_proxy(tunnels, err)
               : 0;
}

int proxying_open(struct walls *walls, struct error *err)
{
    const struct tunnel_hooks hooks = {walls, host_of, on_proxy, on_failure};
    const struct proxy *proxy = &walls->config.proxy;

    if (!proxy->host)
        return 0;

    const int listener = network_wall_open_relay(walls->policy, proxy, err);
    if (listener < 0)
        return listener;
    return tunnels_open(proxy, listener, &walls->loop, &hooks, &walls->journal.tunnels, err)
               ?: proxying_guard(walls, err);
}
