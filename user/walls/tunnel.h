/* Carries TCP connections from the host's localhost to a server of the session. */
#pragma once

#include "base/address.h"
#include "base/loop.h"

enum {
    TUNNELS_MAX = 512 /* for one port */
};

struct tunnel;

/* Joins `client`, which it takes, to a new connection to `server`, and adds that to `*list`. After
 * a failure, or with TUNNELS_MAX open already, the client is closed. */
void tunnels_add(struct tunnel **list, struct loop *loop, int client, const struct address *server,
                 uint16_t port);
/* Passes on what the servers have sent, as far as that needs no wait, and ends every connection. */
void tunnels_close(struct tunnel **list);
