/* A session's tunnels through the proxy, as its supervisor sees them. Their bytes pass through
 * cordon-proxy, "the relay", which the monitor starts at the first connection. The kernel has
 * judged each connection by then; the relay asks this side only what to call the destination. */
#pragma once

#include "base/loop.h"
#include "config/proxy.h"

/* A hook that fails ends the session. */
struct tunnel_hooks {
    void *context;
    /* The name or address to ask the proxy for, or NULL to refuse. It may be put in `spare`. */
    const char *(*host_of)(void *context, const struct address *address, uint16_t port,
                           char spare[INET6_ADDRSTRLEN]);
    /* Is told each address of the proxy itself, once. */
    int (*proxy_at)(void *context, const struct address *address, struct error *err);
    int (*failed)(void *context, const struct address *address, uint16_t port, const char *cause,
                  struct error *err);
};

struct tunnels;

/* Takes `listener`. `proxy` and `loop` must outlive the result. */
int tunnels_open(const struct proxy *proxy, int listener, struct loop *loop,
                 const struct tunnel_hooks *hooks, struct tunnels **out, struct error *err);
/* Starts the relay now, and returns once `proxy_at` has been told all. */
int tunnels_locate_proxy(struct tunnels *tunnels, struct error *err);
bool tunnels_proxy_is_at(const struct tunnels *tunnels, const struct address *address);
/* The relay's port on 127.0.0.1. */
uint16_t tunnels_port(const struct tunnels *tunnels);
/* If `address` and `port` are the relay's, replaces them with the destination of the connection
 * from `client_port`. `tunnels` may be NULL. */
void tunnels_find_destination(const struct tunnels *tunnels, uint16_t client_port,
                              struct address *address, uint16_t *port);
/* When the session has ended: gives the relay a few seconds to send on what the session wrote, and
 * ends it. `tunnels` may be NULL. */
int tunnels_finish(struct tunnels *tunnels, struct error *err);
/* Ends the relay. No hook is called. */
void tunnels_freep(struct tunnels **tunnels);

/* Has a relay open one tunnel, and close it. Returns 0, 1 with `failure` set, or a negative errno.
 */
struct proxy_failure;
int tunnels_try(const struct proxy *proxy, const char *host, uint16_t port,
                struct proxy_failure *failure, struct error *err);
