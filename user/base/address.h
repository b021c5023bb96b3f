/* IP addresses. IPv4 is held in its v4-mapped form, so the two spellings of one address are
 * always the same value. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

struct address {
    uint8_t bytes[16];
};

union socket_name {
    struct sockaddr_in6 v6; /* the largest is first, so that {0} clears it all */
    struct sockaddr_in v4;
    struct sockaddr any;
};

enum {
    ADDRESS_V4_PREFIX = 96
}; /* the bits before the IPv4 part */

struct address address_from_v4(const void *four_bytes);
bool address_is_v4(const struct address *address);
bool address_is_loopback(const struct address *address);
bool address_equal(const struct address *a, const struct address *b);
/* `prefix` counts from the start of all 128 bits. No IPv6 network holds an IPv4 address. */
bool address_in_network(const struct address *address, const struct address *network,
                        unsigned prefix);
/* Takes only what inet_pton() takes; -EINVAL otherwise. */
int address_parse(const char *text, struct address *out);
/* Returns `out`. */
const char *address_format(const struct address *address, char out[INET6_ADDRSTRLEN]);
