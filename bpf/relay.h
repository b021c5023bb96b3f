/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Behind a proxy, connect.bpf.c leads a session's TCP connections to cordon-proxy, "the relay".
 * egress.bpf.c judges their packets as if they went to the destination itself, and notes that
 * destination for the relay, which asks relay.bpf.c for it. */
#pragma once

#include "decide.h"
#include "packet.h"

/* One connection to the relay. A client can use a port again before the relay has accepted the
 * earlier connection, so the sequence number is part of it. */
struct relayed_key {
    __u32 session;
    __be32 address; /* the client's */
    __u32 port;
    __u32 sequence; /* of its first byte */
};

/* Not in the client's socket, which may be gone by the time that the relay asks. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 32768);
    __type(key, struct relayed_key);
    __type(value, struct endpoint);
} relayed SEC(".maps") __weak;

static __always_inline bool is_stand_in(const struct session_network *network,
                                        const struct ip_address *address)
{
    return (network->flags & NETWORK_PROXY) && ip_is_v4(address) &&
           (bpf_ntohl(address->words[3]) & ~(STAND_IN_COUNT - 1U)) == STAND_IN_FIRST;
}

/* For an address outside loopback. A real address in an answer means that its name is exempt. */
static __always_inline bool needs_relay(const struct session_network *network,
                                        const struct ip_address *address)
{
    struct rule_key key = rule_key_for(network->session, TABLE_DIRECT, 0, 0);

    if (!(network->flags & NETWORK_PROXY))
        return false;
    key.subject = *address;
    return is_stand_in(network, address) ||
           !(bpf_map_lookup_elem(&rules, &key) || was_answered(network->session, address));
}

/* If the segment goes to the relay, puts the destination that the client asked for in its place. */
static __always_inline void undo_relay(const struct session_network *network,
                                       const struct socket_state *state, struct packet *packet)
{
    const struct endpoint relay = relay_of(network);

    if (!relay.port || !endpoint_equal(&packet->to, &relay))
        return;

    const struct endpoint asked = state->relayed ? state->asked : relay;
    const struct relayed_key key = {network->session, packet->from.address.words[3],
                                    packet->from.port, packet->sequence + 1};
    if (packet_opens(packet))
        bpf_map_update_elem(&relayed, &key, &asked, BPF_ANY);
    packet->to = asked;
}
