/* A hosts(5) file. c-ares has a reader too, but it stops at the first line that has the name. */
#pragma once

#include "resolver/answer.h"

#include <stdio.h>

enum {
    HOSTS_TTL = 5
};

/* The name is plain. A negative errno ends the reading. */
typedef int hosts_visitor(void *context, const char *name, const struct address *address);

/* For both, a `file` of NULL is an empty one. */
int hosts_each(FILE *file, hosts_visitor *visit, void *context);
/* Whether the file lists the name, with an address of either family: as for libc, that settles
 * it. `out` gets the addresses of `type`, which is A or AAAA. */
bool hosts_find(FILE *file, const char *name, uint16_t type, struct answer *out);
