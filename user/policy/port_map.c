#include "policy/port_map.h"

#include "base/cleanup.h"
#include "policy/destination.h"

#include <string.h>

int port_map_parse(const char *text, struct port_map *out, struct error *err)
{
    const char *colon = strrchr(text, ':');
    cleanup_free char *host = colon ? strndup(text, (size_t)(colon - text)) : strdup(text);

    *out = (struct port_map){0};
    if (!host)
        return error_memory(err);

    int rc = destination_parse_port(colon ? colon + 1 : text, &out->port, err);
    if (rc == 0 && strcmp(host, "0") != 0)
        rc = destination_parse_port(host, &out->host, err);
    return rc < 0 ? error_wrap(err, rc, "--listen takes [HOST_PORT:]PORT") : 0;
}
