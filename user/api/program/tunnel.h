/* Passes one request to a server in a sandbox, and its response back. A built-in makes the
 * connection from inside, so no port opens on the host and no rule changes. */
#pragma once

#include "api/program/exchange.h"

/* The client's connection ends with it: a sandbox must not see, or answer, a later request. */
int tunnel_serve(struct exchange *exchange, uint16_t port, struct error *err);
