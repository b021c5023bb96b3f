// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Which IP sockets exist, and which options they take. */
#include "network.h"
#include "options.h"

SEC("cgroup/sock_create")
int socket_create(struct bpf_sock *sk)
{
    const struct session_network *network = this_network();
    const __u32 type = sk->type;
    const __u32 protocol = sk->protocol;

    if ((type == SOCK_STREAM && protocol == IPPROTO_TCP) ||
        (type == SOCK_DGRAM && protocol == IPPROTO_UDP)) {
        struct socket_state *state = state_of(network, sk);
        if (!state)
            return REFUSE;
        state->pid = current_pid();
        return PROCEED;
    }

    report_for_process(&(struct report){
        .session = network->session,
        .kind = DECISION_CONNECT,
        .cause = CAUSE_SOCKET_KIND,
        .flags = (__u16)mode_flags(network),
        .protocol = (__u16)protocol,
    });
    return denial(network);
}

/* What `optlen` says to the kernel. */
enum {
    SKIP_KERNEL = -1,
    USE_CALLERS_VALUE = 0
};

/*
 * A TCP socket must stay able to bind the IPv4 address that stands in for ::1, so IPV6_V6ONLY is
 * not applied, only noted for bind.bpf.c.
 */
static __always_inline int note_v6_only(struct bpf_sockopt *option, struct bpf_sock *sk)
{
    struct socket_state *state = state_of(this_network(), sk);
    const int *value = option->optval;

    if (!state || (const void *)(value + 1) > option->optval_end)
        return refuse_with(EINVAL);
    state->v6_only = *value;
    option->optlen = SKIP_KERNEL;
    return PROCEED;
}

static __always_inline void note_no_port(const struct bpf_sockopt *option, struct bpf_sock *sk)
{
    struct socket_state *state = state_of(this_network(), sk);
    const int *value = option->optval;

    if (state && (const void *)(value + 1) <= option->optval_end)
        state->may_defer = *value;
}

SEC("cgroup/setsockopt")
int socket_option(struct bpf_sockopt *option)
{
    struct bpf_sock *sk = option->sk;
    const int level = option->level;
    const int name = option->optname;

    if (!sk)
        return REFUSE;

    const bool ip = sk->family == AF_INET || sk->family == AF_INET6;
    if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY && ip && sk->protocol == IPPROTO_TCP &&
        moves_servers(this_network()))
        return note_v6_only(option, sk);
    if (level == IPPROTO_IP && name == IP_BIND_ADDRESS_NO_PORT && ip)
        note_no_port(option, sk);
    if (ip && !option_allowed(level, name))
        return REFUSE;
    /* Go asks for broadcast on every datagram socket, and gives up if it is refused. */
    option->optlen = level == SOL_SOCKET && name == SO_BROADCAST ? SKIP_KERNEL : USE_CALLERS_VALUE;
    return PROCEED;
}
