/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A socket that binds a fixed port on every address may be a server, which is to be moved to the
 * session's loopback address, or a client, which needs a real one. For TCP the bind is therefore
 * put off until its next call shows which. connect() makes it here, and for listen() the socket
 * helper does (sandbox/binds.h). */
#pragma once

#include "network.h"

#include <linux/in6.h>

/* Returns PROCEED, or REFUSE with the error for connect(). */
static __always_inline int bind_deferred(struct bpf_sock_addr *context, bool v4,
                                         const struct session_network *network,
                                         const struct socket_state *state)
{
    struct sockaddr_in any4 = {.sin_family = AF_INET, .sin_port = state->deferred_port};
    struct sockaddr_in6 any6 = {.sin6_family = AF_INET6, .sin6_port = state->deferred_port};
    const struct endpoint held = {ip_localhost(v4), state->deferred_port, 0};
    const struct endpoint from = {};

    if (!state->deferred_port || context->sk->src_port)
        return PROCEED;
    /* SO_REUSEPORT would let it share the port with a service of the host. */
    if (owner_of(context, network, IPPROTO_TCP, &from, &held) == OWNER_OTHER)
        return refuse_with(EADDRINUSE);

    const long rc = v4 ? bpf_bind(context, (struct sockaddr *)&any4, sizeof(any4))
                       : bpf_bind(context, (struct sockaddr *)&any6, sizeof(any6));
    return rc < 0 ? refuse_with(EADDRINUSE) : PROCEED;
}

/* Whether the socket asked for every address, and was moved as a server. The kernel then has no
 * route for it beyond loopback. */
static __always_inline bool was_taken_for_server(const struct bpf_sock_addr *context,
                                                 const struct session_network *network,
                                                 const struct socket_state *state)
{
    const __be32 source = context->sk->src_ip4;

    return state->bound_to_all && (source == network->own_v4 || source == network->own_v6);
}
