// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Gives each session a localhost of its own, by moving its servers to a loopback address that
 * nobody else uses. This only keeps ports from clashing; ingress.bpf.c decides who gets in. */
#include "decide.h"

enum {
    FIRST_EPHEMERAL_PORT = 32768
};

/* Tests pick their ports from the ephemeral range, and nobody waits for those on the host. */
static __always_inline void report_unreachable(const struct session_network *network,
                                               const struct endpoint *local)
{
    if (bpf_ntohs(local->port) < FIRST_EPHEMERAL_PORT)
        report_for_process(&(struct report){
            .session = network->session,
            .kind = DECISION_CONNECT,
            .cause = CAUSE_UNREACHABLE,
            .flags = DECISION_ALLOWED,
            .address = ip_localhost(true),
            .port = local->port,
            .protocol = IPPROTO_TCP,
        });
}

static __always_inline int handle(struct bpf_sock_addr *context, bool v4_socket)
{
    const struct session_network *network = this_network();
    struct socket_state *state = state_of(network, context->sk);
    struct endpoint local = endpoint_read(context, v4_socket);
    const __u32 protocol = context->protocol;
    const bool all = ip_is_unspecified(&local.address);
    const bool v4 = ip_is_v4(&local.address);

    if (!state)
        return REFUSE;
    state->pid = current_pid();
    /* The kernel picks a free port, and the socket may be a client's that needs a real source. */
    if (local.port == 0)
        return PROCEED;
    if (!all && !ip_is_loopback(&local.address) && moves_servers(network))
        return refuse_with(EADDRNOTAVAIL);

    const enum listening listening = listening_on(network->session, protocol, local.port);
    /* The kernel cannot redirect an IPv6 datagram to IPv4, so those servers stay where they are. */
    const bool moved =
        moves_servers(network) && (v4 || protocol == IPPROTO_TCP) && listening != LISTEN_DIRECT;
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
    if (owner_of(context, network, protocol, &from, &held) == OWNER_OTHER)
        return refuse_with(EADDRINUSE);

    if (moved && protocol == IPPROTO_TCP && listening == LISTEN_CLOSED)
        report_unreachable(network, &local);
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
