/* What kind of place an address is. */
#pragma once

#include "base/address.h"

#include <stddef.h>

/* From the least guarded to the most. */
enum range {
    RANGE_PUBLIC,
    RANGE_PRIVATE,
    RANGE_LOCAL, /* this host, its link, a group of hosts, or a cloud's metadata service */
};

/* An IPv6 address that a gateway would turn into an IPv4 one counts as both. */
enum range range_of(const struct address *address);
/* The networks of RANGE_LOCAL but for multicast, by index from 0. Returns the prefix; 0 past the
 * last. */
unsigned range_local_network(size_t index, struct address *out);
/* Multicast, or 255.255.255.255. */
bool range_is_group(const struct address *address);
/* The address of a cloud's metadata service, by index from 0; NULL past the last. */
const struct address *range_metadata(size_t index);
