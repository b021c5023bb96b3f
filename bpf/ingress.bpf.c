// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Who may reach a session's sockets: the session itself, the host's localhost on a `listen` port,
 * and by UDP its resolver and the destinations that it may send to. */
#include "decide.h"
#include "packet.h"

static __always_inline int conclude(const struct session_network *network,
                                    const struct packet *packet, bool allowed)
{
    struct decision *decision =
        report_begin(network->session, sizeof(*decision), DECISION_CONNECT,
                     allowed ? CAUSE_LISTEN : CAUSE_INBOUND, allowed ? DECISION_ALLOWED : 0);

    if (decision) {
        decision->address = packet->from.address;
        decision->port = packet->to.port;
        decision->protocol = (__u16)packet->protocol;
        report_end(decision);
    }
    return allowed ? PROCEED : REFUSE;
}

SEC("cgroup_skb/ingress")
int ingress(struct __sk_buff *skb)
{
    const struct session_network *network = this_network();
    struct bpf_sock *sk = skb->sk;
    struct packet packet = {};
    struct verdict verdict = {};

    /* A connection hears only from its peer, which was judged when it was made. */
    if (sk && sk->state == BPF_TCP_ESTABLISHED && (sk = bpf_sk_fullsock(sk)) &&
        sk->protocol == IPPROTO_TCP)
        return PROCEED;
    if (!network->session || !packet_read(skb, &packet))
        return conclude(network, &packet, false);
    /* TCP itself refuses what belongs to no connection. */
    if (packet.protocol == IPPROTO_TCP && !packet_opens(&packet))
        return PROCEED;

    const bool local = skb->ifindex == LOOPBACK_IFINDEX && ip_is_loopback(&packet.from.address);
    if (local && owner_of(skb, network, packet.protocol, &packet.to, &packet.from) == OWNER_SESSION)
        return PROCEED;
    if (packet.protocol == IPPROTO_TCP)
        return conclude(network, &packet,
                        local && may_listen(network->session, IPPROTO_TCP, packet.to.port));
    if (local && is_resolver(network, IPPROTO_UDP, &packet.from))
        return PROCEED;
    decide(network->session, IPPROTO_UDP, &packet.from, &verdict);
    return verdict_allows(&verdict) ? PROCEED : conclude(network, &packet, false);
}
