/* What passes between the supervisor and cordon-broker, over two SOCK_SEQPACKET pairs. The broker
 * parses a session's bytes, so the supervisor checks every index and ends every string itself. */
#pragma once

#include "base/address.h"

enum {
    WIRE_VERSION = 2,
    WIRE_CONNECTIONS_MAX = 256, /* from the session at once, and so requests in flight */
    WIRE_HELLO_SIZE = 32768,
    WIRE_METHOD_SIZE = 24,
    WIRE_PATH_SIZE = 1024,
    WIRE_RULE_SIZE = 320,
    WIRE_NONE = -1,
};

/* The descriptors whose numbers are the program's arguments, in this order. */
enum wire_descriptor {
    WIRE_REPORTS,
    WIRE_KEYS,
    WIRE_LISTENER,
    WIRE_PLAN,
    WIRE_ROOTS,    /* PEM */
    WIRE_IDENTITY, /* as in struct broker_session, or -1 */
    WIRE_DESCRIPTORS,
};

enum refusal {
    REFUSAL_NONE,
    REFUSAL_UNDECLARED,
    REFUSAL_HOST,
    REFUSAL_METHOD,
    REFUSAL_PATH,
    REFUSAL_MALFORMED,
    REFUSAL_OVERRIDE,
    REFUSAL_CREDENTIAL,
    REFUSAL_EXPIRED,
    REFUSAL_DENY_RULE,
    REFUSAL_LOCAL,
    /* The request was allowed, and the session gets a 502. */
    REFUSAL_UPSTREAM,
    REFUSAL_ENCODED,
    REFUSAL_COUNT,
};

/* The broker's first message. */
struct wire_hello {
    uint32_t version;
    int32_t rc;
    char text[WIRE_HELLO_SIZE]; /* the CA's certificate, or why there is none */
};

/* To the broker. The value comes as a descriptor; without one, the key is withdrawn. */
struct wire_key {
    uint32_t route;
};

union wire_rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

enum wire_kind {
    WIRE_ASK,     /* may the route's host be reached at `address`? */
    WIRE_SENDING, /* the same, just before the key goes out */
    WIRE_DONE,
};

struct wire_report {
    uint32_t kind;
    int32_t slot;    /* or WIRE_NONE, as for the next three */
    int32_t route;   /* the credential */
    int32_t request; /* the rule of the route that allows it */
    int32_t denial;  /* the index of a network rule */
    uint32_t refusal;
    uint32_t status;
    struct address address;
    char method[WIRE_METHOD_SIZE];
    char host[256];
    char path[WIRE_PATH_SIZE];
};

/* The answer to WIRE_ASK and WIRE_SENDING. */
struct wire_ruling {
    uint32_t refusal;
    int32_t denial;
    char rule[WIRE_RULE_SIZE];
};
