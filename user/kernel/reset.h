/* Ends a session's TCP connections through sock_diag. A packet program can only drop, and TCP
 * takes a drop as a reason to try again. The wall does not depend on this, only the client's
 * prompt error does. It needs CONFIG_INET_DIAG_DESTROY. */
#pragma once

#include "base/address.h"

#include <cordon/decision.h>

int reset_connection(const struct decision *decision);
/* Ends each connection of the cgroup for which `chosen` holds. */
int reset_connections(uint64_t cgroup,
                      bool (*chosen)(void *context, const struct address *peer, uint16_t port),
                      void *context);
/* Tries it on a socket of its own. */
int reset_probe(void);
