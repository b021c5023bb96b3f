/* A hosts(5) file. c-ares has a reader too, but it stops at the first line that has the name. */
#pragma once

#include "resolver/answer.h"

enum {
    HOSTS_TTL = 5
};

/* Whether the file lists the name, with an address of either family: as for libc, that settles
 * it. `out` gets the addresses of `type`, which is A or AAAA. */
bool hosts_find(const char *path, const char *name, uint16_t type, struct answer *out);
