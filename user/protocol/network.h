/* The operations on a session's network wall. Each acts only on the session that the monitor holds.
 *
 * OP_OPEN_RING           -> the ring of decisions: a new one, or after a crash the one that was
 *                        left
 * OP_COLLECT             a uint32_t for each decision that was read: its slot
 *                        -> a uint64_t, how many decisions were lost since the last call; then a
 *                        uint64_t for each slot, its repeats
 * OP_ADD_LOSSES          a uint64_t, how many decisions were collected but could not be recorded
 * OP_GUARD_RESOLVER      a uint32_t, the socket's type; descriptor: a listener of the resolver's
 * OP_CHANGE_RULES        for each change a struct rule_change, and a text: the host name or ""
 * OP_RAISE_NETWORK       struct network_request
 * OP_OPEN_BROKER         a uint16_t for each port that the broker must not get
 *                        -> its listening socket
 * OP_OPEN_RELAY          the same for the relay to the proxy
 * OP_OPEN_OWN_SOCKET     -> a new TCP socket that counts as one of the session's
 * OP_OPEN_ADDRESS        struct resolved_address
 * OP_CLOSE_ADDRESS       struct address
 * OP_REJUDGE             Has every open connection judged again at its next packet.
 * OP_LIST_CONNECTIONS    -> a uint64_t for each of the session's cgroups, its id; descriptor: a
 *                        sock_diag socket in the session's network
 * OP_RESET               a struct connection for each one to end
 * OP_CHECK_UNWRITTEN     descriptor: a target's resolv.conf or hosts. Fails if it has a writer.
 */
#pragma once

#include "base/address.h"

#include <linux/inet_diag.h>
#include <stdint.h>

enum {
    RING_BATCH = 512 /* the most decisions that are collected at once */
};

enum rule_action {
    RULE_PUT,
    RULE_DROP,   /* removes the rule's entries, except those that another rule has replaced */
    RULE_LISTEN, /* says how the host reaches `port_low`; `index` is an enum listening */
    RULE_BROKER, /* leads the name's `port_low` to the broker; `index` is the name's own rule */
    RULE_DIRECT, /* keeps the network from the proxy */
};

/* The `index` of the deny rules that close the proxy itself. No policy has that many rules. */
enum {
    RULE_INDEX_PROXY = 1 << 30
};

struct rule_change {
    struct address network;
    uint32_t index; /* into the policy's rules, by which decisions name it */
    uint16_t port_low;
    uint16_t port_high;
    uint8_t action;    /* enum rule_action */
    uint8_t kind;      /* enum destination_kind */
    uint8_t protocols; /* enum protocol_set */
    uint8_t prefix;
    uint32_t deny;
    uint32_t deadline; /* for RULE_PUT: when the kernel ends it, in seconds since boot; or 0 */
};

struct network_request {
    uint32_t audit;
    uint32_t name_server; /* as in struct session_network */
    uint16_t resolver_udp;
    uint16_t resolver_tcp;
    uint16_t resolver_udp6;
    uint16_t flags; /* NETWORK_PROXY and NETWORK_HOLDS */
};

/* What a declared name resolved to. */
struct resolved_address {
    struct address address;
    uint32_t rule;
    uint16_t port_low;
    uint16_t port_high;
    uint16_t protocol;
    uint16_t tls;
};

struct connection {
    struct inet_diag_sockid id;
    struct address peer;
    uint16_t port;
    uint16_t local_port;
    uint16_t family;
    uint16_t accepted; /* a listener of the session has the local port */
};
