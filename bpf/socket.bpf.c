// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Which IP sockets exist, and which options they take. Above the socket level, both are lists of
 * what is allowed: an option can make the kernel send by itself (a multicast join sends the group's
 * address to the link), or load code that these programs were not written for. */
#include "network.h"

#include <linux/in6.h>
#include <linux/tcp.h>
#include <linux/udp.h>

#include <asm/socket.h>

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

    struct decision *decision =
        report_begin(network->session, sizeof(*decision), DECISION_CONNECT, CAUSE_SOCKET_KIND, 0);
    if (decision) {
        decision->protocol = (__u16)protocol;
        report_process(decision);
        report_end(decision);
    }
    return REFUSE;
}

/* The kernel itself asks for a capability for the socket-level options that steer packets. */
static bool socket_option_allowed(int name)
{
    /* Zero-copy pages can change after their TLS hello was read. */
    return name != SO_ZEROCOPY && name != SO_ATTACH_REUSEPORT_CBPF &&
           name != SO_ATTACH_REUSEPORT_EBPF;
}

static bool ip_option_allowed(int name)
{
    switch (name) {
    case IP_TOS:
    case IP_TTL:
    case IP_PKTINFO:
    case IP_MTU_DISCOVER:
    case IP_RECVERR:
    case IP_RECVTTL:
    case IP_RECVTOS:
    case IP_RECVORIGDSTADDR:
    case IP_MINTTL:
    case IP_BIND_ADDRESS_NO_PORT:
    case IP_MULTICAST_TTL:
    case IP_MULTICAST_LOOP:
    case IP_MULTICAST_ALL: /* Java sets it on every datagram socket */
        return true;
    default:
        return false;
    }
}

static bool ipv6_option_allowed(int name)
{
    switch (name) {
    case IPV6_V6ONLY:
    case IPV6_UNICAST_HOPS:
    case IPV6_MTU_DISCOVER:
    case IPV6_MTU:
    case IPV6_RECVERR:
    case IPV6_RECVPKTINFO:
    case IPV6_RECVHOPLIMIT:
    case IPV6_RECVPATHMTU:
    case IPV6_DONTFRAG:
    case IPV6_RECVTCLASS:
    case IPV6_TCLASS:
    case IPV6_ADDR_PREFERENCES:
    case IPV6_RECVORIGDSTADDR:
    case IPV6_FLOWINFO_SEND:
    case IPV6_MULTICAST_HOPS:
    case IPV6_MULTICAST_LOOP:
    case IPV6_MULTICAST_ALL:
        return true;
    default:
        return false;
    }
}

static bool tcp_option_allowed(int name)
{
    switch (name) {
    case TCP_NODELAY:
    case TCP_MAXSEG:
    case TCP_CORK:
    case TCP_KEEPIDLE:
    case TCP_KEEPINTVL:
    case TCP_KEEPCNT:
    case TCP_SYNCNT:
    case TCP_LINGER2:
    case TCP_DEFER_ACCEPT:
    case TCP_WINDOW_CLAMP:
    case TCP_QUICKACK:
    case TCP_CONGESTION:
    case TCP_USER_TIMEOUT:
    case TCP_FASTOPEN:
    case TCP_FASTOPEN_CONNECT:
    case TCP_NOTSENT_LOWAT:
    case TCP_INQ:
        return true;
    default:
        return false;
    }
}

static bool option_allowed(int level, int name)
{
    switch (level) {
    case SOL_SOCKET:
        return socket_option_allowed(name);
    case IPPROTO_IP:
        return ip_option_allowed(name);
    case IPPROTO_IPV6:
        return ipv6_option_allowed(name);
    case IPPROTO_TCP:
        return tcp_option_allowed(name);
    case IPPROTO_UDP:
        return name == UDP_CORK || name == UDP_SEGMENT || name == UDP_GRO;
    default:
        return false;
    }
}

/* What `optlen` says to the kernel. */
enum {
    SKIP_KERNEL = -1,
    USE_CALLERS_VALUE = 0
};

/* A TCP socket must stay able to take the IPv4 address that stands in for ::1, so the wish is
 * only noted, for bind.bpf.c. */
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

SEC("cgroup/setsockopt")
int socket_option(struct bpf_sockopt *option)
{
    struct bpf_sock *sk = option->sk;
    const int level = option->level;
    const int name = option->optname;

    if (!sk)
        return REFUSE;

    const bool ip = sk->family == AF_INET || sk->family == AF_INET6;
    if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY && ip && sk->protocol == IPPROTO_TCP)
        return note_v6_only(option, sk);
    if (ip && !option_allowed(level, name))
        return REFUSE;
    /* Go asks for broadcast on every datagram socket, and gives up if it is refused. */
    option->optlen = level == SOL_SOCKET && name == SO_BROADCAST ? SKIP_KERNEL : USE_CALLERS_VALUE;
    return PROCEED;
}
