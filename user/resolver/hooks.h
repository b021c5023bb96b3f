/* What a resolver tells its supervisor, and asks of it. */
#pragma once

#include "config/proxy.h"
#include "policy/match.h"

enum lookup_outcome {
    LOOKUP_ANSWERED, /* declared; an empty answer or upstream's NXDOMAIN too */
    LOOKUP_FAILED,   /* declared, but no upstream answered: SERVFAIL, and no denial */
    LOOKUP_UNDECLARED,
    LOOKUP_DENIED,          /* by `rule` */
    LOOKUP_REFUSED_LOCAL,   /* `addresses` were kept from the session; see enum admission */
    LOOKUP_REFUSED_PRIVATE, /* likewise */
};

struct decision;

struct lookup {
    enum lookup_outcome outcome;
    const char *name;  /* odd bytes as \DDD */
    const char *query; /* "A", "AAAA", "SRV", "TYPE65" */
    const struct net_rule *rule;
    const struct decision *asker; /* its process and program; or NULL */
    const struct address *addresses;
    size_t address_count;
    unsigned count; /* of the lookups that it stands for */
    bool quiet;    /* a stub's search-list guess, or a reverse lookup: not worth a line on stderr */
    uint64_t time; /* on clock_wall(), if the report was held back; otherwise 0 */
    bool unenforced; /* a denial that audit mode answered all the same */
    bool held;       /* a denial whose reply waits for an approval */
};

/* A hook that fails ends the session. */
struct resolver_hooks {
    void *context;
    int (*open)(void *context, const struct address *address, const struct port_span *span,
                struct error *err);
    /* Undoes every `open` of the address. */
    int (*close)(void *context, const struct address *address, struct error *err);
    int (*report)(void *context, const struct lookup *lookup, struct error *err);
    /* Fills in the process that asked from that port, which is in network byte order; or NULL. */
    void (*find_asker)(uint16_t port, bool tcp, struct decision *out);
    int (*guard)(int listener, int type); /* called on each listener before bind(); or NULL */
    const struct proxy *proxy;            /* or NULL */
    bool (*is_proxy)(void *context, const struct address *address); /* set with `proxy` */
    /* Until when a lookup of this undeclared name waits, on clock_boot(). 0 if none has begun to,
     * and `begin` is false or cannot be met. NULL if nothing ever waits. */
    uint64_t (*hold)(void *context, const char *name, bool begin);
};
