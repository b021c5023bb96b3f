/* Opens a tunnel through the proxy, with HTTP's CONNECT. It reads the network's bytes, so only a
 * helper without privileges calls it. */
#pragma once

#include "config/proxy.h"

enum {
    PROXY_CONNECT_SECONDS = 10, /* to reach the proxy, at each of its addresses */
    PROXY_REPLY_SECONDS = 60,   /* for the proxy to reach the destination */
};

enum proxy_stage {
    PROXY_UNKNOWN_NAME,
    PROXY_UNREACHABLE, /* code: an errno */
    PROXY_NO_REPLY,    /* code: an errno */
    PROXY_REFUSED,     /* code: the HTTP status */
    PROXY_NO_ROOM,     /* cordon's own; code: an errno */
    PROXY_STAGES,
};

struct proxy_failure {
    uint32_t stage;
    uint32_t code;
};

/* `proxy` is from proxy_unpack(), and `host` is a name or an address. Returns a blocking socket
 * that leads to the destination, for the caller to close; or -1, with `failure` set. */
int proxy_connect(const struct proxy *proxy, const char *host, uint16_t port,
                  struct proxy_failure *failure);
/* Says why, and what to do, without naming the proxy. Returns a negative errno. */
int proxy_explain(const struct proxy *proxy, struct proxy_failure failure, struct error *err);
/* Calls `each` with every address of the proxy. */
void proxy_each_address(const struct proxy *proxy, void (*each)(const struct address *address));
