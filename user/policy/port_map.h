/* The value of --listen. */
#pragma once

#include "base/error.h"

#include <stdint.h>

struct port_map {
    uint16_t host; /* on the host's localhost; 0 for any that is free */
    uint16_t port; /* the session's */
};

/* Reads "[HOST_PORT:]PORT". Without a HOST_PORT, both are the same. */
int port_map_parse(const char *text, struct port_map *out, struct error *err);
