/* What a policy's network rules say of a name or an address. The BPF programs must agree.
 *
 * - A deny beats any allow.
 * - A loopback address is opened only by a rule that lies wholly inside loopback, so 0.0.0.0/0
 *   does not open the host's services. 0.0.0.0 and :: mean 127.0.0.1 and ::1.
 * - Multicast and 255.255.255.255 are never allowed.
 * - Port 53 always leads to the session's resolver.
 * - A name on TCP port 443, or under tls://, admits only TLS with a declared server name. */
#pragma once

#include "policy/policy.h"

struct verdict {
    bool allowed;
    bool tls;                    /* only with a declared server name */
    const struct net_rule *rule; /* NULL when nothing matched */
};

/* `protocol` is IPPROTO_TCP or IPPROTO_UDP. Names are in the form of struct destination. */
struct verdict match_address(const struct policy *policy, const struct address *address,
                             uint8_t protocol, uint16_t port);
struct verdict match_name(const struct policy *policy, const char *name, uint8_t protocol,
                          uint16_t port);
/* Whether the name may be looked up: some port of it is allowed and not denied. */
struct verdict match_lookup(const struct policy *policy, const char *name);
/* Denying a name does not deny its addresses. Returns an allow rule for a network through which a
 * port of `named`, a name or a wildcard, may still be reached, or NULL. Rules for loopback or for a
 * single address do not count, since they are deliberate. */
const struct net_rule *match_way_around(const struct policy *policy,
                                        const struct destination *named);

/* Ports that a name opens on one of its addresses. */
struct port_span {
    uint8_t protocol;
    bool tls;
    uint16_t low;
    uint16_t high;
    uint32_t rule; /* index into policy->net */
};

struct port_spans {
    struct port_span *items;
    size_t count;
};

enum admission {
    ADMISSION_GRANTED,  /* answer with it, and open `spans` */
    ADMISSION_DECLARED, /* guarded, but an address rule covers it: answer, and open nothing */
    ADMISSION_LOCAL,    /* refused: loopback, link-local, multicast or the host's own */
    ADMISSION_PRIVATE,  /* refused: a private range, reached by a wildcard */
};

/* The rebinding guard: what follows from `name` resolving to `address`. `own` says that the host
 * holds the address. Returns an enum admission, or -ENOMEM. The caller frees spans->items. */
int match_admit(const struct policy *policy, const char *name, const struct address *address,
                bool own, struct port_spans *spans);
