// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* connect() and sendmsg(): gives the client its error at once, records who asked, and steers
 * port 53 to the resolver, brokered names to the broker, localhost to the session's own servers,
 * and behind a proxy the rest to the relay. egress.bpf.c relies on none of it. */
#include "relay.h"
#include "source_port.h"

#include <linux/tcp.h>

enum call {
    CALL_CONNECT,
    CALL_SEND
};

/* TCP sends a SYN that was dropped on this host again every half second, at most this often. */
enum {
    HOLD_TRIES = 127
};

struct attempt {
    const struct session_network *network;
    struct socket_state *state;
    struct endpoint asked;
    struct endpoint actual;
    struct verdict verdict;
    __u32 protocol;
};

/* egress.bpf.c does the holding. */
static __always_inline bool is_held(const struct attempt *attempt)
{
    const __u8 cause = attempt->verdict.cause;

    return (attempt->network->flags & NETWORK_HOLDS) && attempt->protocol == IPPROTO_TCP &&
           (cause == CAUSE_UNDECLARED || cause == CAUSE_HOST_SERVICE);
}

static __always_inline int conclude(const struct attempt *attempt)
{
    const struct session_network *network = attempt->network;
    const bool passes = verdict_allows(&attempt->verdict) || denial(network) == PROCEED;
    const bool held = !passes && is_held(attempt);

    if (held)
        attempt->state->hold = HOLD_WAITING;
    /* A run of datagrams from one socket to one place is one flow, and one line. */
    if (passes) {
        if (attempt->protocol == IPPROTO_UDP &&
            endpoint_equal(&attempt->state->told, &attempt->asked))
            return PROCEED;
        attempt->state->told = attempt->asked;
    }

    report_for_process(&(struct report){
        .session = network->session,
        .kind = DECISION_CONNECT,
        .cause = attempt->verdict.cause,
        .flags = (__u16)(verdict_flags(&attempt->verdict) | mode_flags(network) |
                         (held ? DECISION_HELD : 0)),
        .address = attempt->asked.address,
        .port = attempt->asked.port,
        .protocol = (__u16)attempt->protocol,
        .rule = attempt->verdict.rule,
    });
    return passes || held ? PROCEED : REFUSE;
}

/*
 * Looks for the session's server at the address itself, then at the session's two own addresses, to
 * which bind.bpf.c moves servers. Leaves `actual` at the one that it found.
 */
static __always_inline enum owner find_server(struct bpf_sock_addr *context,
                                              struct attempt *attempt)
{
    const struct session_network *network = attempt->network;
    const bool v4 = ip_is_v4(&attempt->actual.address);
    const struct bpf_sock *sk = context->sk;
    struct endpoint from = {ip_localhost(v4), bpf_htons((__u16)sk->src_port), 0};
    struct endpoint to = attempt->actual;

    /* Only a listener counts, and an old connection in TIME_WAIT would hide it. */
    if (attempt->protocol == IPPROTO_TCP)
        from.port = 0;
    if (v4 && sk->src_ip4 == network->own_v4)
        from.address.words[3] = network->own_v4;
    const enum owner owner = owner_of(context, network, attempt->protocol, &from, &to);
    if (owner == OWNER_SESSION || (attempt->protocol == IPPROTO_UDP && !v4) ||
        !moves_servers(network))
        return owner;

    to.address = ip_from_v4(v4 ? network->own_v4 : network->own_v6);
    if (owner_of(context, network, attempt->protocol, &from, &to) != OWNER_SESSION) {
        to.address = ip_from_v4(v4 ? network->own_v6 : network->own_v4);
        if (owner_of(context, network, attempt->protocol, &from, &to) != OWNER_SESSION)
            return owner;
    }
    attempt->actual = to;
    return OWNER_SESSION;
}

/* The broker's listener is one of the session's own sockets, so the packet programs admit the
 * session to it, and nobody else. */
static __always_inline int steer_to_broker(struct attempt *attempt)
{
    const struct session_network *network = attempt->network;
    const struct rule_key key =
        rule_key_for(network->session, TABLE_BROKER, attempt->protocol, attempt->asked.port);

    attempt->verdict = (struct verdict){.cause = CAUSE_BROKER};
    if (bpf_map_lookup_elem(&rules, &key))
        attempt->verdict.effect = EFFECT_ALLOW;
    attempt->state->asked = attempt->asked;
    attempt->actual = verdict_allows(&attempt->verdict) ? broker_of(network) : attempt->asked;
    return conclude(attempt);
}

/* Without its keeper a container has no relay, and anybody could take the port. */
static __always_inline int steer_to_relay(struct bpf_sock_addr *context, struct attempt *attempt)
{
    const struct endpoint from = {ip_localhost(true), 0, 0};

    attempt->actual = relay_of(attempt->network);
    attempt->state->asked = attempt->asked;
    attempt->state->relayed = true;
    return owner_of(context, attempt->network, IPPROTO_TCP, &from, &attempt->actual) ==
                   OWNER_SESSION
               ? PROCEED
               : refuse_with(ECONNREFUSED);
}

/* A proxy carries only TCP. */
static __always_inline int steer_outward(struct bpf_sock_addr *context, struct attempt *attempt)
{
    if (attempt->protocol != IPPROTO_TCP)
        return is_stand_in(attempt->network, &attempt->asked.address) ? refuse_with(ENETUNREACH)
                                                                      : PROCEED;
    return needs_relay(attempt->network, &attempt->asked.address) ? steer_to_relay(context, attempt)
                                                                  : PROCEED;
}

static __always_inline int steer(struct bpf_sock_addr *context, enum call call,
                                 struct attempt *attempt)
{
    const struct session_network *network = attempt->network;
    const bool v4 = ip_is_v4(&attempt->asked.address);
    const bool datagram = attempt->protocol == IPPROTO_UDP;

    if (attempt->asked.port == bpf_htons(DNS_PORT)) {
        attempt->state->asked = attempt->asked;
        attempt->actual = resolver_of(network, attempt->protocol, v4);
        return PROCEED;
    }

    if (network->broker_port && ip_is(&attempt->asked.address, network->broker))
        return steer_to_broker(attempt);

    attempt->actual = attempt->asked;
    if ((network->flags & NETWORK_OWN_STACK) && ip_is_loopback(&attempt->asked.address)) {
        attempt->verdict = decide_own_loopback(network, &attempt->asked);
        return conclude(attempt);
    }
    decide(network->session, attempt->protocol, &attempt->asked, &attempt->verdict);
    if (!ip_is_loopback(&attempt->asked.address)) {
        /* Resolver libraries connect a UDP socket to each answer only to sort them. That sends
         * nothing, and anything sent later is judged as a packet. */
        if (datagram && call == CALL_CONNECT && !verdict_allows(&attempt->verdict) &&
            ((network->flags & NETWORK_AUDIT) ||
             was_answered(network->session, &attempt->asked.address)))
            return PROCEED;
        if (verdict_allows(&attempt->verdict) &&
            was_taken_for_server(context, network, attempt->state))
            attempt->verdict = (struct verdict){.cause = CAUSE_SOURCE_PORT};
        return conclude(attempt) == PROCEED ? steer_outward(context, attempt) : REFUSE;
    }

    const enum owner owner = find_server(context, attempt);
    if (owner == OWNER_SESSION)
        attempt->verdict = (struct verdict){.effect = EFFECT_ALLOW, .cause = CAUSE_OWN_LOOPBACK};
    /* The host's end of --listen is no service of the host's. */
    const bool vacant =
        owner == OWNER_NOBODY ||
        listening_on(network->session, attempt->protocol, attempt->asked.port) == LISTEN_RELAYED;
    if (!vacant || verdict_allows(&attempt->verdict))
        return conclude(attempt);
    /* Nobody is there, so nothing was denied: a script may be waiting for its server. Audit
     * mode leaves the answer to the kernel, where NAT may lead to a server after all. */
    if (!datagram && denial(network) == REFUSE)
        return refuse_with(ECONNREFUSED);
    if (v4 && moves_servers(network))
        attempt->actual.address = ip_from_v4(network->own_v4);
    return PROCEED;
}

static __always_inline int handle(struct bpf_sock_addr *context, bool v4, enum call call)
{
    struct attempt attempt = {.network = this_network(),
                              .asked = endpoint_read(context, v4),
                              .protocol = context->protocol};

    attempt.state = state_of(attempt.network, context->sk);
    if (!attempt.state)
        return REFUSE;
    attempt.state->pid = current_pid();
    attempt.state->relayed = false;
    attempt.state->hold = HOLD_NONE;
    if (ip_is_unspecified(&attempt.asked.address))
        attempt.asked.address = ip_localhost(ip_is_v4(&attempt.asked.address));
    if (steer(context, call, &attempt) != PROCEED)
        return REFUSE;
    if (call == CALL_CONNECT && attempt.state->hold)
        bpf_setsockopt(context, IPPROTO_TCP, TCP_SYNCNT, &(int){HOLD_TRIES}, sizeof(int));
    endpoint_write(context, v4, &attempt.actual);
    return call == CALL_CONNECT ? bind_deferred(context, v4, attempt.network, attempt.state)
                                : PROCEED;
}

SEC("cgroup/connect4")
int connect4(struct bpf_sock_addr *context)
{
    return handle(context, true, CALL_CONNECT);
}

SEC("cgroup/connect6")
int connect6(struct bpf_sock_addr *context)
{
    return handle(context, false, CALL_CONNECT);
}

SEC("cgroup/sendmsg4")
int sendmsg4(struct bpf_sock_addr *context)
{
    return handle(context, true, CALL_SEND);
}

SEC("cgroup/sendmsg6")
int sendmsg6(struct bpf_sock_addr *context)
{
    return handle(context, false, CALL_SEND);
}
