#include "walls/network_wall.h"

#include "base/cleanup.h"
#include "kernel/reset.h"
#include "policy/brokered.h"
#include "policy/range.h"
#include "protocol/ask.h"
#include "walls/rule_entries.h"

#include <cordon/session.h>
#include <string.h>

static void add_brokered(struct rule_entries *changes, const struct policy *policy)
{
    struct brokered_hosts hosts;

    brokered_list(policy, &hosts);
    for (size_t i = 0; i < hosts.count; i++) {
        const struct brokered_host *to = &hosts.items[i];
        /* Loading gave the name a rule of its own. */
        const struct net_rule *own = match_name(policy, to->name, IPPROTO_TCP, to->port).rule;
        const struct net_rule rule = {
            .destination = {.name = (char *)to->name, .port_low = to->port}};

        rule_entries_add(changes, RULE_BROKER, &rule,
                         own ? (uint32_t)(own - policy->net) : UINT32_MAX);
    }
}

int network_wall_open_ring(struct walls *walls, struct error *err)
{
    const int fd = monitor_ask_fd(OP_OPEN_RING, NULL, err);

    return fd < 0 ? fd : ring_open(fd, &walls->journal.ring, err);
}

static int on_address(void *context, const struct address *address, const struct port_span *span,
                      struct error *err)
{
    cleanup(rule_entries_free) struct rule_entries changes = {0};
    const struct journal *journal = context;
    const char *name = journal->proxy ? resolver_name_of(journal->resolver, address) : NULL;

    /* The proxy's name may lead to other addresses here than it did for cordon-proxy. */
    if (name && strcmp(name, journal->proxy->host) == 0 &&
        network_wall_close_proxy(address, journal->proxy->port, err) < 0)
        return -EIO;
    rule_entries_open_address(&changes, address, span);
    return rule_entries_send(&changes, err);
}

static int on_address_gone(void *context, const struct address *address, struct error *err)
{
    cleanup(rule_entries_free) struct rule_entries changes = {0};

    (void)context;
    rule_entries_close_address(&changes, address);
    return rule_entries_send(&changes, err);
}

static int on_lookup(void *journal, const struct lookup *lookup, struct error *err)
{
    return journal_lookup(journal, lookup, err);
}

static void find_asker(uint16_t port, bool tcp, struct decision *out)
{
    const struct asker_key key = {.port = port, .protocol = tcp ? IPPROTO_TCP : IPPROTO_UDP};
    struct error ignored;

    monitor_ask(OP_FIND_ASKER, &(struct ask){ASK_DATA(key), ASK_ANSWER(*out)}, &ignored);
}

static bool is_proxy(void *context, const struct address *address)
{
    const struct journal *journal = context;

    return journal->tunnels && tunnels_proxy_is_at(journal->tunnels, address);
}

static uint64_t on_undeclared(void *journal, const char *name, bool begin)
{
    return holds_lookup(&((struct journal *)journal)->holds, name, begin);
}

static int guard_listener(int listener, int type)
{
    const uint32_t number = (uint32_t)type;
    struct error ignored;

    return monitor_ask(OP_GUARD_RESOLVER, &(struct ask){ASK_DATA(number), ASK_FDS(listener)},
                       &ignored);
}

int network_wall_open_resolver(struct walls *walls, struct error *err)
{
    struct journal *journal = &walls->journal;
    const struct address address = address_from_v4(&walls->group.resolver);
    const struct address broker = address_from_v4(&walls->group.broker);
    /* A container may run under the programs of an earlier release, which set no priority. */
    const struct resolver_hooks hooks = {.context = journal,
                                         .open = on_address,
                                         .close = on_address_gone,
                                         .report = on_lookup,
                                         .proxy =
                                             walls->config.proxy.host ? &walls->config.proxy : NULL,
                                         .is_proxy = is_proxy,
                                         .find_asker = find_asker,
                                         .hold = journal->holds.patience ? on_undeclared : NULL,
                                         .guard = walls->site ? NULL : guard_listener};
    const int rc =
        walls->site
            ? resolver_open_inside(walls->policy, walls->site, walls->claim.live, &address,
                                   &walls->loop, &hooks, &journal->resolver, err)
            : resolver_open(walls->policy, &address, &walls->loop, &hooks, &journal->resolver, err);

    journal->proxy = hooks.proxy;
    if (rc == 0)
        resolver_set_broker(journal->resolver, &broker);
    return rc;
}

int network_wall_raise(struct walls *walls, bool loaded, struct error *err)
{
    const struct policy *policy = walls->policy;
    const struct resolver_ports ports = resolver_ports(walls->journal.resolver);
    const struct network_request request = {
        .audit = policy->audit,
        .name_server = walls->site ? resolver_name_server(walls->journal.resolver) : 0,
        .resolver_udp = ports.udp,
        .resolver_tcp = ports.tcp,
        .resolver_udp6 = ports.udp6,
        .flags = (uint16_t)((walls->config.proxy.host ? NETWORK_PROXY : 0) |
                            (walls->journal.holds.patience ? NETWORK_HOLDS : 0)),
    };
    cleanup(rule_entries_free) struct rule_entries changes = {0};

    for (size_t i = 0; !loaded && i < policy->listen_count; i++)
        rule_entries_add(&changes, RULE_LISTEN,
                         &(struct net_rule){.destination.port_low = policy->listen[i]},
                         LISTEN_DIRECT);
    for (uint32_t i = 0; !loaded && i < policy->net_count; i++)
        rule_entries_add(&changes, RULE_PUT, &policy->net[i], i);
    return rule_entries_send(&changes, err)
               ?: monitor_ask(OP_RAISE_NETWORK, &(struct ask){ASK_DATA(request)}, err);
}

int network_wall_add(const struct policy *policy, uint32_t index, uint32_t deadline,
                     struct error *err)
{
    cleanup(rule_entries_free) struct rule_entries changes = {0};

    if (deadline)
        rule_entries_add_deadline(&changes, index, deadline);
    rule_entries_add(&changes, RULE_PUT, &policy->net[index], index);
    return rule_entries_send(&changes, err);
}

int network_wall_listen(uint16_t port, enum listening how, struct error *err)
{
    cleanup(rule_entries_free) struct rule_entries changes = {0};

    rule_entries_add(&changes, RULE_LISTEN, &(struct net_rule){.destination.port_low = port}, how);
    return rule_entries_send(&changes, err);
}

static bool may_share_entries(const struct net_rule *a, const struct net_rule *b)
{
    const struct destination *x = &a->destination;
    const struct destination *y = &b->destination;

    return a->deny == b->deny && (x->protocols & y->protocols) && x->port_low <= y->port_high &&
           y->port_low <= x->port_high && strcmp(x->name ?: "", y->name ?: "") == 0;
}

/*
 * Rules that may share a kernel entry with this one are written again first, so that the entry is
 * never missing.
 */
int network_wall_remove(const struct policy *policy, const struct net_rule *rule, uint32_t index,
                        struct error *err)
{
    cleanup(rule_entries_free) struct rule_entries changes = {0};

    for (uint32_t i = 0; i < policy->net_count; i++)
        if (may_share_entries(&policy->net[i], rule))
            rule_entries_add(&changes, RULE_PUT, &policy->net[i], i);
    if (rule->deny)
        add_brokered(&changes, policy);
    rule_entries_add(&changes, RULE_DROP, rule, index);
    return rule_entries_send(&changes, err);
}

int network_wall_open_broker(const struct policy *policy, struct error *err)
{
    const struct ask published = {.data = policy->listen,
                                  .size = policy->listen_count * sizeof(*policy->listen)};
    cleanup(rule_entries_free) struct rule_entries changes = {0};

    add_brokered(&changes, policy);
    return rule_entries_send(&changes, err) ?: monitor_ask_fd(OP_OPEN_BROKER, &published, err);
}

static void add_direct(struct rule_entries *changes, const struct address *network, uint8_t prefix)
{
    rule_entries_add(changes, RULE_DIRECT,
                     &(struct net_rule){.destination = {.network = *network, .prefix = prefix}}, 0);
}

int network_wall_open_relay(const struct policy *policy, const struct proxy *proxy,
                            struct error *err)
{
    const struct ask published = {.data = policy->listen,
                                  .size = policy->listen_count * sizeof(*policy->listen)};
    cleanup(rule_entries_free) struct rule_entries changes = {0};
    struct address network;

    for (size_t i = 0, prefix; (prefix = range_local_network(i, &network)); i++)
        add_direct(&changes, &network, (uint8_t)prefix);
    for (size_t i = 0; i < proxy->exception_count; i++)
        if (proxy->exceptions[i].kind == DESTINATION_NETWORK)
            add_direct(&changes, &proxy->exceptions[i].network, proxy->exceptions[i].prefix);
    return rule_entries_send(&changes, err) ?: monitor_ask_fd(OP_OPEN_RELAY, &published, err);
}

int network_wall_close_proxy(const struct address *address, uint16_t port, struct error *err)
{
    const struct net_rule rule = {.destination = {.kind = DESTINATION_NETWORK,
                                                  .protocols = PROTOCOL_TCP,
                                                  .network = *address,
                                                  .prefix = 128,
                                                  .port_low = port,
                                                  .port_high = port},
                                  .deny = true};
    cleanup(rule_entries_free) struct rule_entries changes = {0};

    rule_entries_add(&changes, RULE_PUT, &rule, RULE_INDEX_PROXY);
    return rule_entries_send(&changes, err);
}

static int list_connections(struct buffer *out, struct error *err)
{
    cleanup(buffer_free) struct buffer groups = {0};
    cleanup_close int diag =
        monitor_ask_fd(OP_LIST_CONNECTIONS, &(struct ask){.answers = &groups}, err);

    if (diag < 0)
        return diag;

    const int rc = reset_list(diag, &groups, out);
    return rc < 0 ? error_code(err, rc, "cannot list the session's connections") : 0;
}

int network_wall_end_connections(bool (*chosen)(void *context, const struct connection *connection),
                                 void *context, struct error *err)
{
    cleanup(buffer_free) struct buffer all = {0};
    const int rc = list_connections(&all, err);
    struct connection *connections = (struct connection *)all.data;
    size_t count = 0;

    for (size_t i = 0; i < all.size / sizeof(*connections); i++)
        if (chosen(context, &connections[i]))
            connections[count++] = connections[i];
    if (rc < 0 || count == 0)
        return rc;
    return monitor_ask(
        OP_RESET, &(struct ask){.data = connections, .size = count * sizeof(*connections)}, err);
}
