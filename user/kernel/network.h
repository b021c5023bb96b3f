/* One session's network wall: its rules in the shared tables, and the programs on its cgroup. */
#pragma once

#include "base/site.h"
#include "kernel/cgroup.h"
#include "kernel/kernel.h"
#include "protocol/network.h"

#include <cordon/session.h>

struct network {
    const struct kernel *kernel;
    const struct cgroup_group *group;
    const struct site *site; /* a target's, where the broker's socket is made; or NULL */
    struct session_network settings;
    uint32_t hosts; /* the number that the last ENTRY_NETWORK or ENTRY_NAME found */
};

/* Chooses the session's loopback addresses; nothing reaches the kernel yet. */
void network_init(struct network *network, const struct kernel *kernel,
                  const struct cgroup_group *group);
/* Changes the tables, before the wall is raised or after. `reversed` is for ENTRY_NAME. */
int network_change(struct network *network, const struct rule_entry *entry, const char *reversed);
/* Attaches the programs, and publishes `settings`. -EEXIST if cordon's programs hang on a target's
 * cgroup, or on one above it. */
int network_raise(struct network *network, struct error *err);
/* Publishes `settings` for a wall that a dead keeper raised. Its rules and addresses stay. */
int network_resume(struct network *network, struct error *err);
/* Returns a new TCP socket of the session's cgroup, which the caller closes. */
int network_make_own_socket(const struct network *network);
/* Makes the socket to which the brokered ports of `settings.broker` lead, on none of the
 * `published` ports. Returns the listening socket, which the caller closes. */
int network_open_broker(struct network *network, const uint16_t *published, size_t count,
                        struct error *err);
/* The same for the socket to which connections are led behind a proxy. */
int network_open_relay(struct network *network, const uint16_t *published, size_t count,
                       struct error *err);
/* Has a listener of the resolver's, of SOCK_DGRAM or SOCK_STREAM, hear only its own session. */
int network_guard_resolver(int listener, int type);
/* Has every open connection judged again at its next packet. */
int network_rejudge(struct network *network, struct error *err);

/* Removes the session's rules. */
int network_forget(const struct kernel *kernel, uint32_t session, struct error *err);
