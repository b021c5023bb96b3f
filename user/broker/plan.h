/* All that a broker knows of its session. It holds no credential's key. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdint.h>

enum {
    ROUTE_USUAL_PORT = 443
};

/* One brokered credential; or a network rule on requests, whose `name`, `header`, `prefix` and
 * `stand_in` are NULL. */
struct route {
    const char *name;
    const char *host;
    uint16_t port;
    const char *header;
    const char *prefix; /* or "" */
    const char *user;   /* if not NULL, the key is this user's password, in HTTP Basic */
    const char *stand_in;
    struct strings requests; /* each "METHOD PATTERN"; path.h has the patterns */
};

struct plan {
    const char *certificate; /* the broker's, in PEM */
    const char *key;         /* of that certificate */
    struct route *routes;    /* those with a key first */
    size_t route_count;
    struct json_t *source; /* of a plan that was read: what its strings point into */
};

static inline bool route_has_key(const struct route *route)
{
    return route->name != NULL;
}

/* Returns the descriptor of a file in memory, for plan_read(). */
int plan_pack(const struct plan *plan, struct error *err);
int plan_read(int fd, struct plan *out, struct error *err);
void plan_free(struct plan *plan);
