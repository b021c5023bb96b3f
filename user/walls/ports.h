/* The ports that --listen opens: each leads from the host's localhost to a server of the session.
 */
#pragma once

#include "policy/port_map.h"
#include "walls/walls.h"

struct port;

struct ports {
    struct walls *walls;
    int group; /* the directory of the session's cgroup; lent */
    struct port *first;
};

/* The host's port of an open mapping that satisfies `wanted`, or 0. */
uint16_t ports_find(const struct ports *ports, struct port_map wanted);
/* Takes the host's port, and fills it in if `map` leaves the choice. Nothing passes before
 * ports_open(). `starting` says that the command does not run yet. A failure changes nothing. */
int ports_reserve(struct ports *ports, struct port_map *map, bool starting, struct error *err);
/* Records that `user` opened the mapping, and lets connections through. `expires` is for the
 * record: on clock_wall(), or 0. */
int ports_open(struct ports *ports, uint16_t host, const char *user, uint64_t expires,
               struct error *err);
/* Closes the mapping, ends its connections, and records that. */
int ports_expire(struct ports *ports, uint16_t host, const char *user, struct error *err);
void ports_free(struct ports *ports);
