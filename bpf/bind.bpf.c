// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Gives each session a localhost of its own, by moving its servers to a loopback address that
 * nobody else uses. This only keeps ports from clashing; ingress.bpf.c decides who gets in. */
#include "decide.h"

enum {
    FIRST_UNPRIVILEGED_PORT = 1024,
    FIRST_EPHEMERAL_PORT = 32768,
};

/*
 * Tests pick their ports from the ephemeral range, and nobody waits for those on the host.
 *
 * It is the socket helper that completes a deferred bind. So the program is named when it asks, in
 * a decision that makes no line, and the later one has only its pid.
 */
static __always_inline void report_unreachable(const struct session_network *network,
                                               const struct socket_state *state, __be16 port)
{
    struct report report = {
        .session = network->session,
        .kind = DECISION_CONNECT,
        .cause = CAUSE_UNREACHABLE,
        .flags = DECISION_ALLOWED,
        .address = ip_localhost(true),
        .port = port,
        .protocol = IPPROTO_TCP,
    };

    if (bpf_ntohs(port) >= FIRST_EPHEMERAL_PORT)
        return;
    if (!state->deferred_port || state->may_defer) {
        report.flags |= state->deferred_port ? DECISION_REPEAT : 0;
        report_for_process(&report);
        return;
    }

    struct decision *decision = report_begin(&report, sizeof(*decision));
    if (decision) {
        decision->pid = state->pid;
        report_end(decision);
    }
}

/* A datagram socket never says whether it is a server, so its port decides. And a server that let
 * the kernel pick its port was not moved: a second bind there must meet it, as it would outside. */
static __always_inline bool stays_in_place(struct bpf_sock_addr *context,
                                           const struct session_network *network,
                                           struct endpoint local)
{
    const struct endpoint from = {};

    if (ip_is_unspecified(&local.address)) {
        if (context->protocol == IPPROTO_UDP && bpf_ntohs(local.port) >= FIRST_EPHEMERAL_PORT)
            return true;
        local.address = ip_localhost(ip_is_v4(&local.address));
    }
    return owner_of(context, network, context->protocol, &from, &local) == OWNER_SESSION;
}

static __always_inline int handle(struct bpf_sock_addr *context, bool v4_socket)
{
    const struct session_network *network = this_network();
    struct socket_state *state = state_of(network, context->sk);
    const struct endpoint asked = endpoint_read(context, v4_socket);
    struct endpoint local = asked;
    const __u32 protocol = context->protocol;
    const bool all = ip_is_unspecified(&local.address);
    const bool v4 = ip_is_v4(&local.address);

    if (!state)
        return REFUSE;
    if (!state->deferred_port && !context->sk->src_port)
        state->pid = current_pid();
    if (state->deferred_port && state->may_defer)
        return refuse_with(EINVAL);
    /* The kernel picks a free port, and the socket may be a client's that needs a real source. Or
     * it refuses a second bind. */
    if (local.port == 0 || context->sk->src_port)
        return PROCEED;
    if (!all && !ip_is_loopback(&local.address) && moves_servers(network))
        return refuse_with(EADDRNOTAVAIL);

    const enum listening listening = listening_on(network->session, protocol, local.port);
    /* The kernel cannot redirect an IPv6 datagram to IPv4, so those servers stay where they are. */
    const bool moved = moves_servers(network) && (v4 || protocol == IPPROTO_TCP) &&
                       listening != LISTEN_DIRECT && !stays_in_place(context, network, asked);
    if (moved)
        local.address = ip_from_v4(v4 ? network->own_v4 : network->own_v6);

    /*
     * A v6-only wildcard would take the port from the same server's IPv4 socket, so bind it to ::1.
     * Only loopback gets in anyway.
     */
    const bool narrowed = !moved && all && !v4 && state->v6_only;
    if (narrowed)
        local.address = ip_localhost(false);

    /* SO_REUSEADDR and SO_REUSEPORT would let it share a port with a service of the host. */
    const struct endpoint from = {};
    struct endpoint held = local;
    if (all && !moved && !narrowed) {
        held.address = ip_localhost(true);
        if (owner_of(context, network, protocol, &from, &held) == OWNER_OTHER)
            return refuse_with(EADDRINUSE);
        held.address = ip_localhost(v4);
    }

    const enum owner owner = owner_of(context, network, protocol, &from, &held);
    if (owner == OWNER_OTHER)
        return refuse_with(EADDRINUSE);

    /* See source_port.h. With IP_BIND_ADDRESS_NO_PORT, a bind to port 0 takes no port. */
    const bool defers = state->may_defer && moved && all && protocol == IPPROTO_TCP &&
                        owner == OWNER_NOBODY && bpf_ntohs(asked.port) >= FIRST_UNPRIVILEGED_PORT;
    if (defers)
        state->deferred_port = asked.port;
    if (moved && protocol == IPPROTO_TCP && listening == LISTEN_CLOSED)
        report_unreachable(network, state, asked.port);
    if (defers) {
        context->user_port = 0;
        return PROCEED;
    }
    state->bound_to_all = all && (moved || narrowed);
    endpoint_write(context, v4_socket, &local);
    return PROCEED;
}

SEC("cgroup/bind4")
int bind4(struct bpf_sock_addr *context)
{
    return handle(context, true);
}

SEC("cgroup/bind6")
int bind6(struct bpf_sock_addr *context)
{
    return handle(context, false);
}
