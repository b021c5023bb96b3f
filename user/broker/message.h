/* What passes between the supervisor and cordon-broker, over two SOCK_SEQPACKET pairs. The broker
 * parses a session's bytes, so the supervisor checks every index and ends every string itself. */
#pragma once

#include "base/address.h"

enum {
    BROKER_MESSAGE_VERSION = 5,
    MESSAGE_CONNECTIONS_MAX = 256, /* from the session at once, and so requests in flight */
    MESSAGE_HELLO_SIZE = 1024,
    MESSAGE_METHOD_SIZE = 24,
    MESSAGE_PATH_SIZE = 1024,
    MESSAGE_RULE_SIZE = 320,
    MESSAGE_SERVERS_MAX = 3,
    MESSAGE_LISTED_MAX = 16,
    MESSAGE_DOMAINS_MAX = 32,
    MESSAGE_NONE = -1,
};

/* The descriptors that the program gets, in this order from HELPER_FD up. */
enum message_descriptor {
    MESSAGE_REPORTS,
    MESSAGE_KEYS,
    MESSAGE_LISTENER,
    MESSAGE_PLAN,
    MESSAGE_ROOTS, /* PEM: the CAs that it trusts besides the system's */
    MESSAGE_PROXY, /* from proxy_pack_file() */
    MESSAGE_DESCRIPTORS,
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
struct message_hello {
    uint32_t version;
    int32_t rc;
    char text[MESSAGE_HELLO_SIZE]; /* why it failed */
};

/* To the broker. The value comes as a descriptor; without one, the key is withdrawn. */
struct message_key {
    uint32_t route;
};

union message_rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

enum message_kind {
    MESSAGE_ASK,      /* may the route's host be reached at `address`? */
    MESSAGE_SENDING,  /* the same, while the request goes out */
    MESSAGE_TALKING,  /* the same, while the session still sends after the response has begun */
    MESSAGE_UNLISTED, /* may a request without a key go on, though no rule of the route lists it? */
    MESSAGE_NAMES,    /* answered with a struct message_names */
    MESSAGE_SOCKET_V4, /* answered with an int: a socket of the container's, of the type `status` */
    MESSAGE_SOCKET_V6,
    MESSAGE_DONE,
};

struct message_report {
    uint32_t kind;
    int32_t slot;    /* or MESSAGE_NONE, as for the next three */
    int32_t route;   /* an index into the plan's routes */
    int32_t request; /* the rule of the route that allows it */
    int32_t denial;  /* the index of a network rule */
    uint32_t refusal;
    uint32_t status;
    struct address address;
    char method[MESSAGE_METHOD_SIZE];
    char host[256];
    char path[MESSAGE_PATH_SIZE];
};

/* How a container would look up the route's host. All zero for a session that is none. */
struct message_names {
    uint32_t listed_count;
    uint32_t server_count;
    uint32_t domain_count;
    uint32_t ndots;
    struct address listed[MESSAGE_LISTED_MAX]; /* what its hosts file has for that name */
    struct address servers[MESSAGE_SERVERS_MAX];
    char domains[MESSAGE_DOMAINS_MAX][256];
};

/* The answer to each other report but MESSAGE_DONE. */
struct message_ruling {
    uint32_t refusal;
    int32_t denial;
    char rule[MESSAGE_RULE_SIZE];
};
