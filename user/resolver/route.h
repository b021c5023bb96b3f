/* Whether an address is the host's own. The routing table knows at any moment, and knows more than
 * a list of interfaces does: `local` routes for whole ranges, broadcast and anycast addresses. */
#pragma once

#include "base/address.h"
#include "base/site.h"

/* Returns a descriptor for route_is_own(), or a negative errno. */
int route_open(void);
/* The same for the site's own addresses. */
int route_open_in(const struct site *site);
/* Returns 1 or 0, or a negative errno. It sends no packet. */
int route_is_own(int fd, const struct address *address);
