/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The options that an IP socket takes. Above the socket level they are lists of what is allowed:
 * an option can make the kernel send by itself (a multicast join sends the group's address to the
 * link), or load code that these programs were not written for. */
#pragma once

#include "kernel.h"

#include <linux/in6.h>
#include <linux/tcp.h>
#include <linux/udp.h>

#include <asm/socket.h>

/* The kernel itself asks for a capability for the socket-level options that steer packets. */
static __always_inline bool socket_option_allowed(int name)
{
    /* Zero-copy pages can change after their TLS hello was read. */
    return name != SO_ZEROCOPY && name != SO_ATTACH_REUSEPORT_CBPF &&
           name != SO_ATTACH_REUSEPORT_EBPF;
}

static __always_inline bool ip_option_allowed(int name)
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

static __always_inline bool ipv6_option_allowed(int name)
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

static __always_inline bool tcp_option_allowed(int name)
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

static __always_inline bool option_allowed(int level, int name)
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
