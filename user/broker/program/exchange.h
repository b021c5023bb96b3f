/*
 * One request from the session, and its response. Both move at the same time, each at the pace of
 * its receiver, so a host may answer before the request has ended. After a WebSocket's handshake
 * the same two flows carry its frames.
 */
#pragma once

#include "broker/program/upstream.h"

/* What one thread serves the session with. */
struct server {
    const struct tls_setup *setup;
    struct link *link;
    int32_t slot; /* the thread's number */
    struct upstream upstream;
};

/* Takes over the socket, and serves its requests until it closes. */
void exchange_serve(struct server *server, int client);
