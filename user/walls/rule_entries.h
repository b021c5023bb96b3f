/* Turns network rules into entries of the kernel's tables (cordon/rules.h), for the monitor to
 * store. */
#pragma once

#include "policy/policy.h"
#include "protocol/network.h"
#include "resolver/resolver.h"

enum rule_action {
    RULE_PUT,
    RULE_DROP,   /* removes the rule's entries, except those that another rule has replaced */
    RULE_LISTEN, /* says how the host reaches `port_low`; `index` is an enum listening */
    RULE_BROKER, /* leads the name's `port_low` to the broker; `index` is the name's own rule */
    RULE_DIRECT, /* keeps the network from the proxy */
};

/* It starts zeroed. A failure to add shows when it is sent. */
struct rule_entries {
    struct buffer items;
    struct strings names;
    int failure;
};

/* `index` is the rule's in the policy, by which decisions name it. */
void rule_entries_add(struct rule_entries *entries, enum rule_action action,
                      const struct net_rule *rule, uint32_t index);
/* Has the kernel end the rule `index` at `deadline`, in seconds since boot. */
void rule_entries_add_deadline(struct rule_entries *entries, uint32_t index, uint32_t deadline);
/* Opens ports of an address that a declared name resolved to. */
void rule_entries_open_address(struct rule_entries *entries, const struct address *address,
                               const struct port_span *span);
void rule_entries_close_address(struct rule_entries *entries, const struct address *address);
/* Has the monitor store them, in order. */
int rule_entries_send(const struct rule_entries *entries, struct error *err);
void rule_entries_free(struct rule_entries *entries);
