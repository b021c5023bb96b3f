// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Undoes, in the addresses that a program is shown, what connect.bpf.c and bind.bpf.c rewrote.
 * Clients compare a reply's source with the server that they asked. No wall depends on this. */
#include "network.h"

enum end {
    END_LOCAL,
    END_REMOTE
};

static __always_inline int handle(struct bpf_sock_addr *context, bool v4_socket, enum end end)
{
    const struct session_network *network = this_network();
    struct bpf_sock *sk = context->sk;
    const struct socket_state *state = bpf_sk_storage_get(&sockets, sk, NULL, 0);
    struct endpoint shown = endpoint_read(context, v4_socket);

    if (state && end == END_LOCAL && !sk->src_port)
        context->user_port = state->deferred_port;
    if (!state || !ip_is_loopback(&shown.address))
        return PROCEED;

    const bool as_v6 =
        !v4_socket && (sk->src_ip4 == network->own_v6 || sk->dst_ip4 == network->own_v6);
    const struct endpoint broker = broker_of(network);
    const bool brokered =
        ip_is(&state->asked.address, network->broker) && endpoint_equal(&shown, &broker);
    if (end == END_REMOTE &&
        (brokered || state->relayed || is_resolver(network, context->protocol, &shown)))
        shown = state->asked;
    else if (end == END_LOCAL && state->bound_to_all && !sk->dst_port)
        shown.address = as_v6 || !ip_is_v4(&shown.address) ? (struct ip_address){} : ip_from_v4(0);
    else if (as_v6 || ip_is(&shown.address, network->own_v4) ||
             ip_is(&shown.address, network->own_v6))
        shown.address = ip_localhost(!as_v6);
    endpoint_write(context, v4_socket, &shown);
    return PROCEED;
}

SEC("cgroup/getsockname4")
int getsockname4(struct bpf_sock_addr *context)
{
    return handle(context, true, END_LOCAL);
}

SEC("cgroup/getsockname6")
int getsockname6(struct bpf_sock_addr *context)
{
    return handle(context, false, END_LOCAL);
}

SEC("cgroup/getpeername4")
int getpeername4(struct bpf_sock_addr *context)
{
    return handle(context, true, END_REMOTE);
}

SEC("cgroup/getpeername6")
int getpeername6(struct bpf_sock_addr *context)
{
    return handle(context, false, END_REMOTE);
}

SEC("cgroup/recvmsg4")
int recvmsg4(struct bpf_sock_addr *context)
{
    return handle(context, true, END_REMOTE);
}

SEC("cgroup/recvmsg6")
int recvmsg6(struct bpf_sock_addr *context)
{
    return handle(context, false, END_REMOTE);
}
