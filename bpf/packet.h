/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads a packet's headers. The cgroup hooks see packets before they are fragmented or
 * segmented, and after they are reassembled. */
#pragma once

#include "network.h"

#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

enum tcp_flag {
    SEGMENT_SYN = 0x02,
    SEGMENT_RST = 0x04,
    SEGMENT_ACK = 0x10,
    SEGMENT_URG = 0x20,
};

/* Given to a session's packets for its own resolver. A priority above 6 needs a capability, and
 * unlike a mark it means nothing to the host's routing, and no VPN rewrites it. */
enum {
    RESOLVER_PRIORITY = 0x636f0000
};

struct packet {
    struct endpoint from;
    struct endpoint to;
    __u32 protocol;
    /* TCP */
    __u32 flags;
    __u32 sequence;
    __u32 payload; /* its offset in the packet */
};

/* The start of a TCP header; a UDP header has the same first two fields. */
struct transport_header {
    __be16 from;
    __be16 to;
    __be32 sequence;
    __be32 acknowledged;
    __u8 words; /* in the high half */
    __u8 flags;
};

/* Returns where the transport header starts; 0 if anything stands between, since IP options and
 * routing headers can send a packet on to another address than the one that is judged. */
static __always_inline __u32 read_ip_header(struct __sk_buff *skb, struct packet *packet)
{
    if (skb->protocol == bpf_htons(ETH_P_IP)) {
        struct iphdr ip;
        if (bpf_skb_load_bytes(skb, 0, &ip, sizeof(ip)) < 0)
            return 0;
        packet->from.address = ip_from_v4(ip.saddr);
        packet->to.address = ip_from_v4(ip.daddr);
        packet->protocol = ip.protocol;
        return ip.ihl == sizeof(ip) / 4 ? sizeof(ip) : 0;
    }

    struct ipv6hdr ip;
    if (skb->protocol != bpf_htons(ETH_P_IPV6) || bpf_skb_load_bytes(skb, 0, &ip, sizeof(ip)) < 0)
        return 0;
    __builtin_memcpy(&packet->from.address, &ip.saddr, sizeof(ip.saddr));
    __builtin_memcpy(&packet->to.address, &ip.daddr, sizeof(ip.daddr));
    packet->protocol = ip.nexthdr;
    /* A mapped address in an IPv6 header would be judged as IPv4 and routed as IPv6. */
    return ip_is_v4(&packet->to.address) || ip_is_v4(&packet->from.address) ? 0 : sizeof(ip);
}

/* False for anything but plain TCP and UDP. */
__weak __noinline int packet_read(struct __sk_buff *skb, struct packet *packet)
{
    struct transport_header header = {};
    const __u32 start = packet ? read_ip_header(skb, packet) : 0;
    long rc = -1;

    if (!start)
        return false;
    if (packet->protocol == IPPROTO_TCP)
        rc = bpf_skb_load_bytes(skb, start, &header, sizeof(header));
    else if (packet->protocol == IPPROTO_UDP)
        rc = bpf_skb_load_bytes(skb, start, &header, offsetof(struct transport_header, sequence));
    packet->from.port = header.from;
    packet->to.port = header.to;
    packet->flags = header.flags;
    packet->sequence = bpf_ntohl(header.sequence);
    packet->payload = start + 4 * (header.words >> 4);
    return rc == 0;
}

/* sendfile(), splice() and zero-copy sends lend their pages to a packet. The sender can then still
 * change its bytes, after this hook has read them. */
static __always_inline bool packet_borrows_pages(const struct __sk_buff *context)
{
    const struct sk_buff *skb = NULL;

    /* The verifier allows no arithmetic on the context's pointer, but it does on a copy. */
    bpf_probe_read_kernel(&skb, sizeof(void *), &context);

    const struct skb_shared_info *shared =
        (const void *)(BPF_CORE_READ(skb, head) + BPF_CORE_READ(skb, end));
    return BPF_CORE_READ(shared, flags) & SKBFL_SHARED_FRAG;
}

static __always_inline struct bpf_sock *full_socket(const struct __sk_buff *skb)
{
    struct bpf_sock *sk = skb->sk;

    return sk ? bpf_sk_fullsock(sk) : NULL;
}

/* Audit mode records a flow once, and not each of its packets. */
static __always_inline bool is_told_in_audit(const struct session_network *network,
                                             struct socket_state *state, const struct endpoint *far)
{
    if (!(network->flags & NETWORK_AUDIT))
        return false;

    const bool told = endpoint_equal(&state->told, far);
    state->told = *far;
    return told;
}

static __always_inline bool packet_opens(const struct packet *packet)
{
    return (packet->flags & (SEGMENT_SYN | SEGMENT_ACK)) == SEGMENT_SYN;
}
