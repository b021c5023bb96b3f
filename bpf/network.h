/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the network programs share: the session, each socket's state, and addresses. */
#pragma once

#include "report.h"

/* A program's return value. */
enum {
    REFUSE,
    PROCEED
};

struct endpoint {
    struct ip_address address;
    __be16 port;
    __u16 unused;
};

enum stream_state {
    STREAM_UNJUDGED,
    STREAM_OPEN,
    STREAM_HELLO, /* the server name is not accepted yet */
    STREAM_NAMED,
    STREAM_REFUSED,
};

/* Under --ask. */
enum hold_state {
    HOLD_NONE,
    HOLD_WAITING,
};

struct socket_state {
    __u32 session;
    __u32 wall;
    __u32 pid;             /* that last made, bound or connected it */
    struct endpoint asked; /* what it meant to reach, where connect.bpf.c led it elsewhere */
    struct endpoint told;  /* the peer that was last recorded */
    bool relayed;          /* it was led to the relay */
    __u8 hold;             /* enum hold_state, or more: one for each SYN since the approval */
    bool v6_only;
    bool bound_to_all;    /* it asked for the wildcard, before the rewrite */
    bool may_defer;       /* it has IP_BIND_ADDRESS_NO_PORT */
    __be16 deferred_port; /* see source_port.h */

    /* The packet programs' own, for TCP, where the kernel serialises them. */
    __u8 stream;
    bool admitted; /* a listener passes it on to the connections that ingress.bpf.c let in */
    bool older;    /* connected before the wall stood, so its hello was not seen */
    struct endpoint peer;
    __u32 generation;
    __u32 rule; /* that the record names for it */
    __u32 first_sequence;
    __u32 deadline; /* of the rule that allowed it, as for has_passed() */
};

struct {
    __uint(type, BPF_MAP_TYPE_CGROUP_STORAGE);
    __type(key, __u64);
    __type(value, struct session_network);
} networks SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_SK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC | BPF_F_CLONE);
    __type(key, int);
    __type(value, struct socket_state);
} sockets SEC(".maps") __weak;

static __always_inline const struct session_network *this_network(void)
{
    return bpf_get_local_storage(&networks, 0);
}

static __always_inline struct socket_state *state_of(const struct session_network *network,
                                                     struct bpf_sock *sk)
{
    struct socket_state *state =
        network->session ? bpf_sk_storage_get(&sockets, sk, NULL, BPF_SK_STORAGE_GET_F_CREATE)
                         : NULL;

    if (state && state->wall != network->wall)
        *state = (struct socket_state){.wall = network->wall};
    if (state)
        state->session = network->session;
    return state;
}

/*
 * Whether the session's servers are moved to its own loopback addresses (bind.bpf.c). Not in audit
 * mode, and not for a target, which must work the same after a detach.
 */
static __always_inline bool moves_servers(const struct session_network *network)
{
    return !(network->flags & (NETWORK_AUDIT | NETWORK_TARGET));
}

/* Audit mode lets a denial through: these give the hook's result, and the decision's flag. */
static __always_inline int denial(const struct session_network *network)
{
    return network->flags & NETWORK_AUDIT ? PROCEED : REFUSE;
}

static __always_inline __u32 mode_flags(const struct session_network *network)
{
    return network->flags & NETWORK_AUDIT ? DECISION_UNENFORCED : 0;
}

static __always_inline struct ip_address ip_from_v4(__be32 v4)
{
    return (struct ip_address){{0, 0, bpf_htonl(0xffff), v4}};
}

/* Comparisons are arithmetic, since each branch multiplies the verifier's work. */
static __always_inline __u32 ip_difference(const struct ip_address *a, const struct ip_address *b)
{
    __u32 bits = (a->words[0] ^ b->words[0]) | (a->words[1] ^ b->words[1]) |
                 (a->words[2] ^ b->words[2]) | (a->words[3] ^ b->words[3]);

    barrier_var(bits);
    return bits;
}

static __always_inline bool ip_is_v4(const struct ip_address *address)
{
    const struct ip_address mapped = ip_from_v4(address->words[3]);

    return !ip_difference(address, &mapped);
}

static __always_inline bool ip_is(const struct ip_address *address, __be32 v4)
{
    const struct ip_address mapped = ip_from_v4(v4);

    return !ip_difference(address, &mapped);
}

static __always_inline struct ip_address ip_localhost(bool v4)
{
    return v4 ? ip_from_v4(bpf_htonl(INADDR_LOOPBACK))
              : (struct ip_address){{0, 0, 0, bpf_htonl(1)}};
}

static __always_inline bool ip_is_unspecified(const struct ip_address *address)
{
    const struct ip_address zero = {};

    return ip_is(address, 0) || !ip_difference(address, &zero);
}

static __always_inline bool ip_is_loopback(const struct ip_address *address)
{
    const struct ip_address one = ip_localhost(false);

    if (ip_is_v4(address))
        return bpf_ntohl(address->words[3]) >> 24 == IN_LOOPBACKNET;
    return !ip_difference(address, &one);
}

static __always_inline bool ip_is_multicast(const struct ip_address *address)
{
    const __u32 v4 = bpf_ntohl(address->words[3]);

    if (ip_is_v4(address))
        return v4 >> 28 == 0xe || v4 == 0xffffffff;
    return bpf_ntohl(address->words[0]) >> 24 == 0xff;
}

static __always_inline bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return !(ip_difference(&a->address, &b->address) | (a->port ^ b->port));
}

static __always_inline struct endpoint resolver_of(const struct session_network *network,
                                                   __u32 protocol, bool v4)
{
    if (protocol == IPPROTO_TCP)
        return (struct endpoint){ip_from_v4(network->resolver), network->resolver_tcp, 0};
    if (v4)
        return (struct endpoint){ip_from_v4(network->resolver), network->resolver_udp, 0};
    return (struct endpoint){ip_localhost(false), network->resolver_udp6, 0};
}

static __always_inline bool is_resolver(const struct session_network *network, __u32 protocol,
                                        const struct endpoint *end)
{
    const struct endpoint resolver = resolver_of(network, protocol, ip_is_v4(&end->address));

    return endpoint_equal(end, &resolver) && end->port;
}

static __always_inline struct endpoint broker_of(const struct session_network *network)
{
    return (struct endpoint){ip_localhost(true), network->broker_port, 0};
}

static __always_inline struct endpoint relay_of(const struct session_network *network)
{
    return (struct endpoint){ip_localhost(true), network->relay_port, 0};
}

/*
 * Docker's name server, 127.0.0.11, counts even when it is not in use, since `docker network
 * connect` can start it later.
 */
static __always_inline bool is_name_server(const struct session_network *network,
                                           const struct ip_address *address)
{
    const __be32 dockers = bpf_htonl(0x7f00000b);

    return ip_is(address, dockers) ||
           (network->name_server && ip_is(address, network->name_server));
}

/* For a socket that is older than the wall, and so has no state. Global, to be verified once. */
__weak __noinline int was_made_in(__u32 session, __u64 socket)
{
    const struct sock *sk = (const struct sock *)socket; /* NOLINT(performance-no-int-to-ptr) */
    const struct cgroup *cgroup = BPF_CORE_READ(sk, sk_cgrp_data.cgroup);

    for (int level = 0; cgroup && level < SESSION_LEVEL_MAX; level++) {
        if (cgroup_number(cgroup) == session)
            return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

enum owner {
    OWNER_NOBODY,
    OWNER_SESSION,
    OWNER_OTHER
};

/* Whose socket a packet from `from` to `to` would reach on this host. */
static __always_inline enum owner owner_of(void *context, const struct session_network *network,
                                           __u32 protocol, const struct endpoint *from,
                                           const struct endpoint *to)
{
    struct bpf_sock_tuple tuple = {};
    __u32 size = sizeof(tuple.ipv4);

    if (ip_is_v4(&to->address)) {
        tuple.ipv4.saddr = from->address.words[3];
        tuple.ipv4.daddr = to->address.words[3];
        tuple.ipv4.sport = from->port;
        tuple.ipv4.dport = to->port;
    } else {
        __builtin_memcpy(tuple.ipv6.saddr, &from->address, sizeof(from->address));
        __builtin_memcpy(tuple.ipv6.daddr, &to->address, sizeof(to->address));
        tuple.ipv6.sport = from->port;
        tuple.ipv6.dport = to->port;
        size = sizeof(tuple.ipv6);
    }

    const __u64 here = (__u64)BPF_F_CURRENT_NETNS;
    struct bpf_sock *sk = protocol == IPPROTO_TCP
                              ? bpf_sk_lookup_tcp(context, &tuple, size, here, 0)
                              : bpf_sk_lookup_udp(context, &tuple, size, here, 0);
    if (!sk)
        return OWNER_NOBODY;
    const struct socket_state *state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
    const bool own = state ? state->session == network->session
                           : (network->flags & NETWORK_TARGET) &&
                                 was_made_in(network->session, (__u64)sock_behind(sk));
    bpf_sk_release(sk);
    return own ? OWNER_SESSION : OWNER_OTHER;
}

/* A context may be read only at fixed offsets, a word at a time, hence `volatile`. */
static __always_inline struct endpoint endpoint_read(const volatile struct bpf_sock_addr *context,
                                                     bool v4)
{
    struct endpoint end = {.port = (__be16)context->user_port};

    if (v4)
        end.address = ip_from_v4(context->user_ip4);
    else
        end.address = (struct ip_address){{context->user_ip6[0], context->user_ip6[1],
                                           context->user_ip6[2], context->user_ip6[3]}};
    return end;
}

static __always_inline void endpoint_write(volatile struct bpf_sock_addr *context, bool v4,
                                           const struct endpoint *end)
{
    context->user_port = end->port;
    if (v4) {
        context->user_ip4 = end->address.words[3];
        return;
    }
    context->user_ip6[0] = end->address.words[0];
    context->user_ip6[1] = end->address.words[1];
    context->user_ip6[2] = end->address.words[2];
    context->user_ip6[3] = end->address.words[3];
}

static __always_inline int refuse_with(int error)
{
    bpf_set_retval(-error);
    return REFUSE;
}
