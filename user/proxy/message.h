/* What passes between the supervisor and cordon-proxy, on a SOCK_SEQPACKET pair. */
#pragma once

#include "policy/hostname.h"
#include "proxy/connect.h"

enum {
    TUNNELS_MAX = 1024, /* at once */
    PROXY_ADDRESSES_MAX = 16,
};

/* The descriptors that the program gets, in this order from HELPER_FD up. */
enum tunnel_descriptor {
    TUNNEL_CHANNEL,
    TUNNEL_SETTINGS, /* from proxy_pack_file() */
    TUNNEL_LISTENER, /* without it, the program tries one tunnel, reports, and ends */
    TUNNEL_LEASE,    /* a pipe, which hangs up when the session has ended */
    TUNNEL_DESCRIPTORS,
};

enum tunnel_report_kind {
    TUNNEL_PROXY_AT, /* first, one for each of the proxy's own addresses */
    TUNNEL_READY,
    TUNNEL_ASK, /* is answered by a struct tunnel_ruling */
    TUNNEL_FAILED,
    TUNNEL_WORKED, /* only for a trial */
};

struct tunnel_report {
    uint32_t kind;
    struct address address; /* the destination, as the session knows it */
    uint16_t port;
    uint16_t client_port;
    struct proxy_failure failure;
};

struct tunnel_ruling {
    char host[HOSTNAME_SIZE]; /* what to ask the proxy for; empty if it is refused */
    uint16_t port;
};
