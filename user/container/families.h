/* The socket families that no cgroup hook sees. Only those count that have somewhere to go on this
 * host: a device, or a protocol that the kernel carries over IP by itself. */
#pragma once

#include "base/site.h"

#include <stdint.h>

/* A bit for each family by which a process in the site's network could reach something. */
uint64_t families_with_a_way(const struct site *site);
const char *families_name(unsigned family);
