/* One line of the record, before it is JSON. Strings may hold any bytes; a NULL or 0 field is
 * left out. docs/record.md has the format. A text that a session can choose belongs in the list in
 * mask_event(). */
#pragma once

#include "base/address.h"
#include "base/buffer.h"

enum event_type {
    EVENT_CONNECT,
    EVENT_DNS,
    EVENT_EXEC,
    EVENT_CREDENTIAL,
    EVENT_HTTP,
    EVENT_FILE,
    EVENT_GRANT,
    EVENT_LIMIT, /* a long session met the limit `name`, and goes on */
    EVENT_CALL,
    EVENT_LOST,
};

enum event_verdict {
    VERDICT_NONE,
    VERDICT_ALLOW,
    VERDICT_DENY,
};

enum event_reason {
    REASON_NONE,
    REASON_UNDECLARED,
    REASON_DENY_RULE,
    /* connect, allowed */
    REASON_OWN_LOOPBACK,
    REASON_UNREACHABLE, /* a server took `port`, which is closed to the host */
    /* connect, denied */
    REASON_HOST_SERVICE, /* a loopback port that is not the session's */
    REASON_INBOUND,      /* `address` is the peer, `port` the session's */
    REASON_MULTICAST,    /* broadcast too */
    REASON_PACKET,       /* IP options, extension headers, or neither TCP nor UDP */
    REASON_SOCKET_KIND,
    REASON_NAME_SERVER, /* the container's own resolver, bypassing cordon's */
    REASON_SOURCE_PORT, /* its socket was bound as a server's is */
    REASON_TLS_NAME,    /* `host` is the server name that was asked for */
    REASON_TLS_NO_NAME,
    REASON_TLS_UNREADABLE,
    /* dns */
    REASON_UPSTREAM_FAILED, /* with VERDICT_ALLOW */
    REASON_REBINDING_LOCAL,
    REASON_REBINDING_PRIVATE,
    /* exec */
    REASON_CHANGED, /* declared, but written to or replaced since */
    REASON_LOADER,  /* the dynamic loader, started as a program */
    REASON_LIBRARY, /* undeclared code, mapped as a library */
    REASON_RUNNING, /* undeclared, and running since before `cordon attach` */
    /* file */
    REASON_HELD,
    /* credential */
    REASON_OUTSIDE_SESSION,
    REASON_EXPIRED,
    /* connect: allowed to the broker, or denied because it would not go through it */
    REASON_BROKERED,
    /* connect */
    REASON_PROXY,        /* denied: the host's proxy itself */
    REASON_PROXY_FAILED, /* with VERDICT_ALLOW, and the cause as `message` */
    /* http */
    REASON_HTTP_HOST,
    REASON_HTTP_METHOD,
    REASON_HTTP_PATH,
    REASON_HTTP_MALFORMED,
    REASON_HTTP_OVERRIDE,
    REASON_HTTP_CREDENTIAL,
    REASON_HTTP_ENCODED, /* with VERDICT_ALLOW */
};

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): grouped by meaning, and never stored */
struct event {
    enum event_type type;
    uint64_t time; /* on clock_wall(); 0 is now */
    enum event_verdict verdict;
    enum event_reason reason;
    const char *rule;
    uint32_t pid;     /* as the host numbers it */
    uint32_t group;   /* the low half of the id of that process's cgroup, if known; not recorded */
    const char *call; /* the id of the call that caused it */
    const char *program;
    uint64_t count;
    bool quiet;      /* recorded, but no line on stderr */
    bool unenforced; /* a denial that audit mode let through */
    bool held;       /* a denial that an approval can still overturn */

    /* connect, dns */
    const char *protocol; /* "tcp", "udp", "unix" (with `path`), or what else was tried */
    const struct address *address;
    uint16_t port;
    const char *host;
    const char *query;
    const struct address *addresses;
    size_t address_count;

    /* exec, file */
    const char *path;
    const struct strings *argv;
    const char *remedy; /* not recorded: the rule that would allow it, if `path` would not */

    /* http, with `host`, `port`, `path`, and the credential's `name` */
    const char *method;
    unsigned status;

    /* call, whose action is "start" or "end", with `argv` or `path`; the last three only at its end
     */
    const char *tool;
    const char *command;
    const char *outcome;
    const int *exit_status;
    uint64_t duration;

    /* credential; grant, whose action is "allow", "deny" or "expire" */
    const char *name;
    const char *action;
    uint64_t expires; /* on clock_wall() */
    const char *user;
    const char *message;
    uint16_t host_port; /* a grant of --listen: it leads to the session's `port` */
};
