/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The one place where network rules are read. user/policy/match.h states the same semantics. */
#pragma once

#include "network.h"

#include <cordon/rules.h>

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(max_entries, TRIE_ENTRIES_MAX);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, struct rule_key);
    __type(value, struct rule_value);
} rules SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_LPM_TRIE);
    __uint(max_entries, TRIE_ENTRIES_MAX);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, struct name_key);
    __type(value, struct rule_value);
} names SEC(".maps") __weak;

struct verdict {
    __u32 rule;
    __u8 effect; /* EFFECT_NONE when no rule matched */
    __u8 cause;
    __u32 deadline; /* of a timed allow, as for has_passed() */
};

/*
 * The state of a walk over every network or name pattern that holds the destination, longest first.
 */
struct search {
    struct rule_key ports;
    void *hosts;        /* the key into their trie */
    __u32 allow_prefix; /* a shorter match can only deny */
    struct verdict verdict;
};

enum {
    SEARCH_STEPS = 130, /* more than an address has prefixes, or a name labels */
    DNS_PORT = 53,
    LOOPBACK_V4_BITS = 104,
    LOOPBACK_V6_BITS = 128,
};

static __always_inline bool verdict_allows(const struct verdict *verdict)
{
    return verdict->effect == EFFECT_ALLOW || verdict->effect == EFFECT_ALLOW_TLS;
}

static __always_inline __u32 verdict_flags(const struct verdict *verdict)
{
    return (verdict_allows(verdict) ? DECISION_ALLOWED : 0) |
           (verdict->cause == CAUSE_RULE ? DECISION_HAS_RULE : 0);
}

static __always_inline struct rule_key rule_key_for(__u32 session, enum rule_table table,
                                                    __u32 protocol, __be16 port)
{
    return (struct rule_key){.prefix = PREFIX_PORT,
                             .session = session,
                             .table = table,
                             .protocol = (__u8)protocol,
                             .port = port};
}

static __always_inline __u32 deadline_of(__u32 session, __u32 rule)
{
    struct rule_key key = rule_key_for(session, TABLE_DEADLINES, 0, 0);

    key.subject.words[0] = rule;

    const struct rule_value *deadline = bpf_map_lookup_elem(&rules, &key);
    return deadline ? deadline->number : 0;
}

static __always_inline bool try_effect(struct search *search, __u8 effect)
{
    search->ports.effect = effect;

    const struct rule_value *rule = bpf_map_lookup_elem(&rules, &search->ports);
    if (!rule)
        return false;

    const __u32 deadline = deadline_of(search->ports.session, rule->number);
    if (has_passed(deadline))
        return false;
    search->verdict = (struct verdict){rule->number, effect, CAUSE_RULE, deadline};
    return true;
}

static __always_inline long visit(void *trie, struct search *search)
{
    const struct rule_value *hosts = bpf_map_lookup_elem(trie, search->hosts);

    if (!hosts)
        return 1;
    search->ports.subject.words[0] = hosts->number;
    if (try_effect(search, EFFECT_DENY))
        return 1;
    if (search->verdict.effect == EFFECT_NONE && hosts->prefix >= search->allow_prefix)
        try_effect(search, EFFECT_ALLOW);
    *(__u32 *)search->hosts = hosts->prefix - 1;
    return 0;
}

static long visit_network(__u32 step, struct search *search)
{
    (void)step;
    return visit(&rules, search);
}

static __always_inline long visit_name(__u32 step, struct search *search)
{
    (void)step;
    return visit(&names, search);
}

/* A global function, so that the verifier checks it once a program and not once a path. */
__weak __noinline int decide(__u32 session, __u32 protocol, const struct endpoint *to,
                             struct verdict *verdict)
{
    if (!to || !verdict)
        return 0;
    *verdict = (struct verdict){.cause = CAUSE_MULTICAST};
    if (ip_is_multicast(&to->address))
        return 0;
    /* No rule opens port 53, since another name server would resolve any name. */
    verdict->cause = CAUSE_UNDECLARED;
    if (to->port == bpf_htons(DNS_PORT))
        return 0;

    const bool v4 = ip_is_v4(&to->address);
    const bool loopback = ip_is_loopback(&to->address);
    struct rule_key network = rule_key_for(session, v4 ? TABLE_NETWORK_V4 : TABLE_NETWORK_V6, 0, 0);
    struct search search = {.ports = rule_key_for(session, TABLE_PORTS, protocol, to->port),
                            .hosts = &network,
                            .verdict.cause = loopback ? CAUSE_HOST_SERVICE : CAUSE_UNDECLARED};

    network.subject = to->address;
    if (loopback)
        search.allow_prefix = PREFIX_TABLE + (v4 ? LOOPBACK_V4_BITS : LOOPBACK_V6_BITS);
    if (bpf_loop(SEARCH_STEPS, visit_network, &search, 0) > 0 && !loopback &&
        search.verdict.effect == EFFECT_NONE) {
        search.ports.table = TABLE_RESOLVED;
        search.ports.subject = to->address;
        if (!try_effect(&search, EFFECT_ALLOW))
            try_effect(&search, EFFECT_ALLOW_TLS);
    }
    *verdict = search.verdict;
    return 0;
}

/* A loopback address, in a network namespace of the target's own. */
static __always_inline struct verdict decide_own_loopback(const struct session_network *network,
                                                          const struct endpoint *to)
{
    if (to->port == bpf_htons(DNS_PORT) || is_name_server(network, &to->address))
        return (struct verdict){.cause = CAUSE_NAME_SERVER};
    return (struct verdict){.effect = EFFECT_ALLOW, .cause = CAUSE_OWN_LOOPBACK};
}

static __always_inline struct verdict decide_name(__u32 session, struct name_key *name, __be16 port)
{
    struct search search = {.ports = rule_key_for(session, TABLE_PORTS, IPPROTO_TCP, port),
                            .hosts = name};

    name->prefix = PREFIX_SESSION + 8 * NAME_KEY_SIZE;
    name->session = session;
    bpf_loop(SEARCH_STEPS, visit_name, &search, 0);
    return search.verdict;
}

static __always_inline bool was_answered(__u32 session, const struct ip_address *address)
{
    struct rule_key key = rule_key_for(session, TABLE_RESOLVED, 0, 0);

    key.subject = *address;
    return bpf_map_lookup_elem(&rules, &key);
}

static __always_inline enum listening listening_on(__u32 session, __u32 protocol, __be16 port)
{
    const struct rule_key key = rule_key_for(session, TABLE_LISTEN, protocol, port);
    const struct rule_value *rule = bpf_map_lookup_elem(&rules, &key);

    return rule ? (enum listening)rule->number : LISTEN_CLOSED;
}

static __always_inline bool may_listen(__u32 session, __u32 protocol, __be16 port)
{
    return listening_on(session, protocol, port) != LISTEN_CLOSED;
}
