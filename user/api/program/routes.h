/* Which request is served by what, and who may make it. */
#pragma once

#include "api/program/server.h"

/* Serves the client on `fd` until it leaves. `slot` is the connection's place among the server's,
 * and `lifeline` hangs up when the server has stopped: a request that has begun is then the last.
 */
void routes_serve(const struct server *server, int fd, size_t slot, int lifeline);
