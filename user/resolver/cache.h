/* Answers until their TTL ends. When it is full, the least recently used go. It starts zeroed. */
#pragma once

#include "resolver/answer.h"

enum {
    CACHE_MAX_ENTRIES = 512,
    CACHE_MAX_BYTES = 512 * 1024,
};

struct cache_entry;

struct cache {
    uint32_t hashes[CACHE_MAX_ENTRIES]; /* apart from the entries, so that a search reads 2 KiB */
    struct cache_entry *entries[CACHE_MAX_ENTRIES];
    size_t bytes;
    uint64_t uses;
};

/* Both return the entry's stamp, or NULL if there is no entry. The stamp is the caller's to set;
 * it starts at 0, and the pointer lasts until the next call. cache_get() gives the TTL that is
 * left at `now`. */
uint64_t *cache_get(struct cache *cache, const char *name, uint16_t type, uint64_t now,
                    struct answer *out);
uint64_t *cache_put(struct cache *cache, const char *name, uint16_t type, uint64_t now,
                    const struct answer *answer);
void cache_free(struct cache *cache);
