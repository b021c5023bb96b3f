/* Counts that all of the server's processes share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    KEYS_MAX = 1024,
    CONNECTIONS_MAX = 2000, /* and commands that run on after theirs has closed */
};

enum rate_kind {
    RATE_REQUESTS,
    RATE_CREATIONS,
    RATE_KINDS,
};

struct rates {
    _Atomic uint64_t used[KEYS_MAX][RATE_KINDS]; /* the second, and below that a count */
    _Atomic bool trusted[CONNECTIONS_MAX];       /* it has shown a key or a token */
};

/* NULL without memory. It is never freed. */
struct rates *rates_new(void);
/* Counts one. False if the key has had its share of this second. */
bool rates_take(struct rates *rates, size_t key, enum rate_kind kind);
