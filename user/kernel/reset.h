/* Ends a session's TCP connections through sock_diag. A packet program can only drop, and TCP
 * takes a drop as a reason to try again. The wall does not depend on this, only the client's
 * prompt error does. It needs CONFIG_INET_DIAG_DESTROY. */
#pragma once

#include "base/address.h"
#include "base/site.h"
#include "kernel/cgroup.h"

#include <cordon/decision.h>

struct connection {
    struct address peer;
    uint16_t port;
    uint16_t local_port;
    bool accepted; /* a listener of the cgroup has the local port */
};

/* `site` is a target's, or NULL for this process's network. */
int reset_connection(const struct site *site, const struct decision *decision);
/* Ends each connection of the group, or of one below it, for which `chosen` holds. */
int reset_connections(const struct site *site, const struct cgroup_group *group,
                      bool (*chosen)(void *context, const struct connection *connection),
                      void *context);
/* Tries it on a socket of its own. */
int reset_probe(void);
