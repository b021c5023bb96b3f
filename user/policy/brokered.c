#include "policy/brokered.h"

#include <string.h>

static bool has_credential(const struct policy *policy, const char *name, uint16_t port)
{
    for (size_t i = 0; i < policy->credential_count; i++) {
        const struct broker_spec *to = &policy->credentials[i].broker;

        if (to->host && (!name || strcmp(to->host, name) == 0) && (!port || to->port == port))
            return true;
    }
    return false;
}

bool brokered_is_request_rule(const struct net_rule *rule, const char *name, uint16_t port)
{
    const struct destination *to = &rule->destination;

    return rule->requests.count > 0 && (!name || strcmp(to->name, name) == 0) &&
           (!port || to->port_low == port);
}

const struct requests *brokered_requests(const struct policy *policy, const char *name,
                                         uint16_t port)
{
    static const struct requests none;

    for (size_t i = 0; i < policy->net_count; i++)
        if (brokered_is_request_rule(&policy->net[i], name, port))
            return &policy->net[i].requests;
    return &none;
}

const struct net_rule *brokered_lifted_by(const struct policy *policy, const char *name,
                                          uint16_t port)
{
    if (has_credential(policy, name, port))
        return NULL;
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];
        const struct destination *to = &rule->destination;

        if (!rule->deny && rule->requests.count == 0 && to->kind == DESTINATION_NAME &&
            (to->protocols & PROTOCOL_TCP) && to->port_low <= port && port <= to->port_high &&
            strcmp(to->name, name) == 0)
            return rule;
    }
    return NULL;
}

/* A name resolves to the broker for all of its ports or for none. A rule that was granted later
 * leaves it there, since clients have kept that address; the broker then lets all requests pass. */
static bool leads_to_broker(const struct policy *policy, const char *name)
{
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];

        if (!brokered_is_request_rule(rule, name, 0))
            continue;

        const struct net_rule *plain = brokered_lifted_by(policy, name, rule->destination.port_low);
        if (!plain || plain->granted)
            return true;
    }
    return has_credential(policy, name, 0);
}

bool brokered_has(const struct policy *policy, const char *name, uint16_t port)
{
    for (size_t i = 0; i < policy->net_count; i++)
        if (brokered_is_request_rule(&policy->net[i], name, port) &&
            leads_to_broker(policy, policy->net[i].destination.name))
            return true;
    return has_credential(policy, name, port);
}

static void add_once(struct brokered_hosts *hosts, const char *name, uint16_t port)
{
    for (size_t i = 0; i < hosts->count; i++)
        if (hosts->items[i].port == port && strcmp(hosts->items[i].name, name) == 0)
            return;
    if (hosts->count < BROKERED_HOSTS_MAX)
        hosts->items[hosts->count++] = (struct brokered_host){name, port};
}

void brokered_list(const struct policy *policy, struct brokered_hosts *out)
{
    out->count = 0;
    for (size_t i = 0; i < policy->credential_count; i++) {
        const struct broker_spec *to = &policy->credentials[i].broker;

        if (to->host)
            add_once(out, to->host, to->port);
    }
    for (size_t i = 0; i < policy->net_count; i++) {
        const struct destination *to = &policy->net[i].destination;

        if (policy->net[i].requests.count > 0 && leads_to_broker(policy, to->name))
            add_once(out, to->name, to->port_low);
    }
}
