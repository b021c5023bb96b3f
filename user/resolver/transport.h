/* Queries from the session and replies to it, over UDP and TCP. Nothing here waits for a client. */
#pragma once

#include "base/address.h"
#include "base/loop.h"
#include "resolver/query.h"

enum listener {
    LISTENER_UDP,
    LISTENER_TCP,
    LISTENER_UDP6, /* -1 on a host without IPv6 */
    LISTENER_COUNT,
};

enum {
    TRANSPORT_MAX_STREAMS = 128
};

/* Where a reply goes. It stays safe to use after the client has left. */
struct sender {
    uint64_t stream; /* a serial number; 0 for a datagram */
    uint16_t entry;  /* in the backlog, from 1; or 0 */
    int fd;
    socklen_t address_size;
    union socket_name address;
};

/* Gets each well-formed query, and owes it one transport_reply(), now or later. */
typedef void transport_handler(void *context, const struct query *query,
                               const struct sender *sender);

struct transport;

/* It lasts as long as the process. */
struct transport *transport_new(struct loop *loop, const int listeners[LISTENER_COUNT],
                                transport_handler *handler, void *context);
void transport_reply(struct transport *transport, const struct query *query,
                     const struct sender *sender, const struct answer *answer);
