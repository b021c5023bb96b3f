/* Closes a running target's packet sockets on the fanotify engine, by the programs of
 * bpf/frames.bpf.c. All of it needs root. */
#pragma once

#include "base/site.h"

#include <net/if.h>
#include <stdint.h>

/* Returns 1 if every way out of the site's network is a veth pair that ends in this process's
 * network. Otherwise it returns 0 with another's name in `odd`, or a negative errno. */
int frames_can_be_closed(const struct site *site, char odd[IF_NAMESIZE]);
int frames_close(const struct site *site, uint32_t session, struct error *err);
/* Undoes as much of that as is there. */
void frames_reopen(const struct site *site, uint32_t session);
