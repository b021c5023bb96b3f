/* The operations on a session's network wall. Each acts only on the session that the monitor holds.
 *
 * OP_OPEN_RING           -> the ring of decisions: a new one, or after a crash the one that was
 *                        left
 * OP_COLLECT             a uint32_t for each decision that was read: its slot
 *                        -> a uint64_t, how many decisions were lost since the last call; then a
 *                        uint64_t for each slot, its repeats
 * OP_FIND_ASKER          struct asker_key, whose session is ignored
 *                        -> a struct decision with the process that asked; zero if none is known
 * OP_ADD_LOSSES          a uint64_t, how many decisions were collected but could not be recorded
 * OP_GUARD_RESOLVER      a uint32_t, the socket's type; descriptor: a listener of the resolver's
 * OP_CHANGE_RULES        any number of struct rule_entry; a text for each ENTRY_NAME
 * OP_RAISE_NETWORK       struct network_request
 * OP_OPEN_BROKER         a uint16_t for each port that the broker must not get
 *                        -> its listening socket
 * OP_OPEN_RELAY          the same for the relay to the proxy
 * OP_OPEN_OWN_SOCKET     -> a new TCP socket that counts as one of the session's
 * OP_REJUDGE             Has every open connection judged again at its next packet.
 * OP_LIST_CONNECTIONS    -> a uint64_t for each of the session's cgroups, its id; descriptor: a
 *                        sock_diag socket in the session's network
 * OP_RESET               a struct connection for each one to end
 * OP_OPEN_TARGET_SOCKET  struct socket_kind -> a socket of the target's network, outside its walls
 * OP_CHECK_UNWRITTEN     descriptor: a target's resolv.conf or hosts. Fails if it has a writer.
 */
#pragma once

#include "base/address.h"

#include <cordon/rules.h>
#include <linux/inet_diag.h>
#include <stdint.h>

enum {
    RING_BATCH = 512 /* the most decisions that are collected at once */
};

/* The `index` of the deny rules that close the proxy itself. No policy has that many rules. */
enum {
    RULE_INDEX_PROXY = 1 << 30
};

enum entry_action {
    ENTRY_PUT,
    ENTRY_DROP,    /* unless the key has another number by now */
    ENTRY_CLEAR,   /* removes every key with that table and subject */
    ENTRY_NETWORK, /* as ENTRY_PUT, but a known key keeps its number */
    ENTRY_NAME, /* the same in the table of names; the text is the key, and `key` has the prefix */
};

/* The monitor fills in the key's session. For TABLE_PORTS it fills in the subject too: the number
 * of the last ENTRY_NETWORK or ENTRY_NAME. */
struct rule_entry {
    uint32_t action; /* enum entry_action */
    uint32_t number;
    struct rule_key key;
};

/* As for socket(); only TCP and UDP can be had. */
struct socket_kind {
    int32_t family;
    int32_t type;
};

struct network_request {
    uint32_t audit;
    uint32_t name_server; /* as in struct session_network */
    uint16_t resolver_udp;
    uint16_t resolver_tcp;
    uint16_t resolver_udp6;
    uint16_t flags; /* NETWORK_PROXY and NETWORK_HOLDS */
};

struct connection {
    struct inet_diag_sockid id;
    struct address peer;
    uint16_t port;
    uint16_t local_port;
    uint16_t family;
    uint16_t accepted; /* a listener of the session has the local port */
};
