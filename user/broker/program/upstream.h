/* A thread's connection to a host. It is kept for the thread's next request, if that goes to the
 * same host, also when it comes on another connection from the session. */
#pragma once

#include "broker/program/link.h"
#include "broker/tls.h"

/* Starts zeroed. */
struct upstream {
    struct tls *tls; /* NULL while there is none */
    const struct route *route;
    struct address address;
    uint64_t idle_since; /* 0 until it has carried a whole exchange */
};

/*
 * Makes sure of a connection for the route of `report`, and asks the supervisor whether the request
 * may be sent on it. The ruling says why not.
 */
struct message_ruling upstream_open(struct upstream *upstream, const struct tls_setup *setup,
                                    struct link *link, struct message_report *report);
/* After an exchange that left the connection fit for another. */
void upstream_keep(struct upstream *upstream);
void upstream_close(struct upstream *upstream);
