/* The session's side of the wire: a query read, and the reply to it written. */
#pragma once

#include "resolver/answer.h"
#include "resolver/name.h"

#include <arpa/nameser.h>

enum {
    QUERY_MAX_SIZE = 1024,
    QUERY_EDNS_SIZE = 1232,  /* fits a packet on any IPv6 link */
    QUERY_MAX_REPLY = 12288, /* holds any answer */
};

struct query {
    uint16_t id;
    uint16_t flags;
    uint16_t type;
    bool edns;
    uint16_t datagram_limit;
    uint16_t question_size;                       /* 0 when it could not be read */
    uint8_t question[NS_MAXCDNAME + NS_QFIXEDSZ]; /* as sent: some clients check its letter case */
    char name[NAME_TEXT_SIZE];
};

/* Returns 0 for a query to look up, an RCODE for one to turn away with query_reply(), and
 * -EBADMSG for what deserves no reply. */
int query_parse(const uint8_t *message, size_t size, struct query *out);
/* Returns the reply's size. A datagram has the records that fit, and says if there are more. */
size_t query_reply(const struct query *query, const struct answer *answer, bool datagram,
                   uint8_t out[QUERY_MAX_REPLY]);
