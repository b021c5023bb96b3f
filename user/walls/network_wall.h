/* The supervisor's side of the network wall: it turns the policy's rules, and what the resolver
 * finds, into requests to the monitor. */
#pragma once

#include "protocol/network.h"
#include "walls/walls.h"

#include <cordon/rules.h>

/*
 * Opens the ring, which `walls->journal` then owns. Call it first: the ring reserves the session's
 * place in the kernel's tables.
 */
int network_wall_open_ring(struct walls *walls, struct error *err);
/* Opens the resolver, which `walls->journal` then owns. */
int network_wall_open_resolver(struct walls *walls, struct error *err);
/*
 * Once both are open: loads the policy's rules, unless `loaded` says that an earlier keeper has,
 * and raises the wall.
 */
int network_wall_raise(struct walls *walls, bool loaded, struct error *err);

/* Adds the policy's rule `index` to a raised wall. `deadline` is as in struct rule_change. */
int network_wall_add(const struct policy *policy, uint32_t index, uint32_t deadline,
                     struct error *err);
/* Sets how the host reaches a TCP port of the session. */
int network_wall_listen(uint16_t port, enum listening how, struct error *err);
/*
 * Removes `rule`, a copy of what the policy had at `index`. Call grant_void_rule() on the policy's
 * own entry first.
 */
int network_wall_remove(const struct policy *policy, const struct net_rule *rule, uint32_t index,
                        struct error *err);
/*
 * Redirects the brokered names to a new listening socket, and returns it for the caller to close.
 * The wall must be raised.
 */
int network_wall_open_broker(const struct policy *policy, struct error *err);
/* The same for the connections that go through `proxy`. */
int network_wall_open_relay(const struct policy *policy, const struct proxy *proxy,
                            struct error *err);
/* Denies the proxy's own port at one of its addresses, whatever the policy says. */
int network_wall_close_proxy(const struct address *address, uint16_t port, struct error *err);
/* Ends each TCP connection of the session for which `chosen` holds. */
int network_wall_end_connections(bool (*chosen)(void *context, const struct connection *connection),
                                 void *context, struct error *err);
