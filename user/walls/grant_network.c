
#include "walls/grant_network.h"

#include "base/cleanup.h"
#include "policy/destination.h"
#include "policy/hostname.h"
#include "protocol/ask.h"
#include "walls/network_wall.h"
#include "walls/proxying.h"

#include <string.h>

static const struct address localhost_v4 = {{[10] = 0xff, 0xff, 127, 0, 0, 1}};
static const struct address localhost_v6 = {{[15] = 1}};

static bool is_named(const struct destination *to)
{
    return to->kind == DESTINATION_NAME || to->kind == DESTINATION_WILDCARD;
}

static bool holds_address(const struct destination *outer, const struct address *address)
{
    if (outer->kind == DESTINATION_LOCALHOST)
        return address_equal(address, &localhost_v4) || address_equal(address, &localhost_v6);
    return outer->kind == DESTINATION_NETWORK &&
           address_in_network(address, &outer->network, outer->prefix);
}

static bool holds_hosts(const struct destination *outer, const struct destination *inner)
{
    if (is_named(outer) && is_named(inner))
        return (outer->kind == inner->kind && strcmp(outer->name, inner->name) == 0) ||
               (outer->kind == DESTINATION_WILDCARD &&
                hostname_is_below(inner->name, strlen(inner->name), outer->name));
    if (inner->kind != DESTINATION_NETWORK)
        return inner->kind == DESTINATION_LOCALHOST && outer->kind == DESTINATION_LOCALHOST;
    return holds_address(outer, &inner->network) &&
           inner->prefix >= (outer->kind == DESTINATION_NETWORK ? outer->prefix : 128);
}

static bool holds(const struct destination *outer, const struct destination *inner)
{
    return !(inner->protocols & ~outer->protocols) && outer->port_low <= inner->port_low &&
           inner->port_high <= outer->port_high && holds_hosts(outer, inner);
}

static bool overlap(const struct destination *a, const struct destination *b)
{
    const bool local = holds_address(a, &localhost_v4) && holds_address(b, &localhost_v4);

    return (a->protocols & b->protocols) && a->port_low <= b->port_high &&
           b->port_low <= a->port_high && (local || holds_hosts(a, b) || holds_hosts(b, a));
}

/*
 * Only a rule for the same hosts makes an allow redundant, since a wider rule might not open
 * loopback or a private address.
 */
static bool repeats(const struct destination *old, const struct destination *wanted)
{
    return holds(old, wanted) && holds_hosts(wanted, old) && (!old->tls || wanted->tls);
}

static int check_allow(const struct policy *policy, const struct timed_rules *timed,
                       const struct grant_order *order, const struct destination *wanted,
                       struct error *err)
{
    const struct net_rule *partly = NULL;
    const struct net_rule *already = NULL;

    for (size_t i = 0; i < policy->net_count; i++) {
        const struct net_rule *rule = &policy->net[i];

        if (rule->deny && holds(&rule->destination, wanted))
            return error_set(err, EPERM, "the deny rule %s beats any allow, so nothing was changed",
                             rule->text);
        if (rule->deny && overlap(&rule->destination, wanted))
            partly = rule;
        if (!rule->deny && rule->requests.count == 0 && repeats(&rule->destination, wanted) &&
            (order->trial || !timed_rules_have(timed, i)))
            already = rule;
    }
    if (already) {
        error_set(err, 0, "the rule %s allows that already, so nothing was changed", already->text);
        return GRANT_NEEDLESS;
    }
    if (partly)
        error_set(err, 0, "the deny rule %s still beats a part of it", partly->text);
    return partly ? GRANT_PARTLY : 0;
}

int grant_check_network(const struct policy *policy, const struct timed_rules *timed,
                        const struct grant_order *order, struct error *err)
{
    cleanup(destination_free) struct destination wanted = {0};
    const bool deny = order->kind == GRANT_DENY_NET;

    if (strncasecmp(order->text, "unix:", strlen("unix:")) == 0)
        return error_set(err, EINVAL, "a unix socket cannot be %s a running session",
                         deny ? "taken from" : "given to");
    if (deny)
        return 0;

    const int rc = destination_parse(order->text, DESTINATION_TO_ALLOW, &wanted, err);
    return rc < 0 ? error_wrap(err, rc, "--net") : check_allow(policy, timed, order, &wanted, err);
}

struct sweep {
    struct walls *walls;
    struct net_rule changed; /* a deny that was added, or an allow that expired */
};

static struct verdict judge(const struct policy *policy, const struct connection *connection,
                            const char *name)
{
    const struct verdict verdict =
        match_address(policy, &connection->peer, IPPROTO_TCP, connection->port);

    return verdict.rule || !name ? verdict
                                 : match_name(policy, name, IPPROTO_TCP, connection->port);
}

static struct connection as_meant(const struct journal *journal, const struct connection *listed)
{
    struct connection meant = *listed;

    tunnels_find_destination(journal->tunnels, meant.local_port, &meant.peer, &meant.port);
    return meant;
}

static bool is_forbidden_now(void *context, const struct connection *listed)
{
    struct sweep *sweep = context;
    const struct journal *journal = &sweep->walls->journal;
    const struct connection meant = as_meant(journal, listed);
    const struct connection *connection = &meant;
    const struct policy alone = {.net = &sweep->changed, .net_count = 1};
    const char *name = resolver_name_of(journal->resolver, &connection->peer);
    const bool own = sweep->walls->site && sweep->walls->site->own_network &&
                     address_is_loopback(&connection->peer);

    if (!sweep->changed.deny && (own || connection->accepted))
        return false;
    return judge(&alone, connection, name).rule &&
           !judge(journal->policy, connection, name).allowed;
}

/*
 * Resets the connections that are now forbidden, idle ones too. If that fails, the wall still ends
 * each at its next packet.
 */
static void end_connections(struct walls *walls, const struct net_rule *changed)
{
    struct error ignored;

    if (!walls->policy->audit)
        network_wall_end_connections(is_forbidden_now, &(struct sweep){walls, *changed}, &ignored);
}

static int spread(struct walls *walls, struct error *err)
{
    holds_review(&walls->journal.holds, walls->policy);
    return resolver_policy_changed(walls->journal.resolver, err)
               ?: monitor_ask(OP_REJUDGE, NULL, err);
}

int grant_enforce_rule(struct walls *walls, uint32_t index, uint32_t deadline, struct error *err)
{
    const struct policy *policy = walls->policy;
    const int rc = proxying_guard(walls, err) ?: network_wall_add(policy, index, deadline, err);

    if (policy->net[index].deny)
        end_connections(walls, &policy->net[index]);
    return rc ?: spread(walls, err);
}

void grant_void_rule(struct net_rule *rule)
{
    rule->destination = (struct destination){
        .kind = DESTINATION_NETWORK, .prefix = 128, .name = rule->destination.name};
}

int grant_end_rule(struct walls *walls, uint32_t index, struct error *err)
{
    struct policy *policy = walls->policy;
    const struct net_rule ended = policy->net[index];
    const int flushed = resolver_flush(walls->journal.resolver, err);

    grant_void_rule(&policy->net[index]);

    const int rc = network_wall_remove(policy, &ended, index, err);
    if (!ended.deny)
        end_connections(walls, &ended);
    return rc ?: spread(walls, err) ?: flushed;
}
