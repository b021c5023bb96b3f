// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* Who may reach a session's sockets: the session itself, on a `listen` port the host's localhost
 * (for a target, anyone), and by UDP its resolver and the destinations that it may send to. */
#include "decide.h"
#include "packet.h"

static __always_inline int conclude(const struct session_network *network,
                                    const struct packet *packet, bool allowed)
{
    const struct report report = {
        .session = network->session,
        .kind = DECISION_CONNECT,
        .cause = allowed ? CAUSE_LISTEN : CAUSE_INBOUND,
        .flags = (__u16)(allowed ? DECISION_ALLOWED : mode_flags(network)),
        .address = packet->from.address,
        .port = packet->to.port,
        .protocol = (__u16)packet->protocol,
    };
    struct decision *decision = report_begin(&report, sizeof(*decision));

    if (decision)
        report_end(decision);
    return allowed ? PROCEED : denial(network);
}

static __always_inline bool is_own(struct __sk_buff *skb, const struct session_network *network,
                                   const struct packet *packet)
{
    if (skb->ifindex != LOOPBACK_IFINDEX)
        return false;
    return (network->flags & NETWORK_OWN_STACK) ||
           (ip_is_loopback(&packet->from.address) &&
            owner_of(skb, network, packet->protocol, &packet->to, &packet->from) == OWNER_SESSION);
}

SEC("cgroup_skb/ingress")
int ingress(struct __sk_buff *skb)
{
    struct bpf_sock *sk = full_socket(skb);

    /* A connection hears only from its peer, which was judged when it was made. */
    if (sk && sk->state == BPF_TCP_ESTABLISHED && sk->protocol == IPPROTO_TCP)
        return PROCEED;

    const struct session_network *network = this_network();
    struct packet packet = {};
    struct verdict verdict = {};
    if (!network->session || !packet_read(skb, &packet))
        return denial(network) ?: conclude(network, &packet, false);
    /* TCP itself refuses what belongs to no connection. */
    if (packet.protocol == IPPROTO_TCP && !packet_opens(&packet))
        return PROCEED;

    struct socket_state *state = sk ? state_of(network, sk) : NULL;
    if (!state)
        return denial(network);
    /* Not any socket: a SYN can also be aimed at an old connection that is closing. */
    if (sk->state == BPF_TCP_LISTEN)
        state->admitted = true;
    if (is_own(skb, network, &packet))
        return PROCEED;

    const bool local = skb->ifindex == LOOPBACK_IFINDEX && ip_is_loopback(&packet.from.address);
    /* Where cordon started the session, only cordon's own listeners are root's: the broker's too.
     */
    if (packet.protocol == IPPROTO_TCP)
        return conclude(
            network, &packet,
            ((local && bpf_get_socket_uid(skb) != 0) || (network->flags & NETWORK_TARGET)) &&
                may_listen(network->session, IPPROTO_TCP, packet.to.port));
    if (local && is_resolver(network, IPPROTO_UDP, &packet.from))
        return PROCEED;
    decide(network->session, IPPROTO_UDP, &packet.from, &verdict);
    if (verdict_allows(&verdict) || is_told_in_audit(network, state, &packet.from))
        return PROCEED;
    return conclude(network, &packet, false);
}
