#include "resolver/cache.h"

#include "base/clock.h"
#include "resolver/hash.h"

#include <stdlib.h>
#include <string.h>

struct cache_entry {
    uint64_t expires;
    uint64_t last_use;
    uint64_t stamp;
    size_t bytes;
    uint16_t type;
    struct answer_head head;
    char data[]; /* the records, then the name */
};

static uint32_t hash_of(const char *name, uint16_t type)
{
    return hash_bytes(name, strlen(name)) + type;
}

static struct cache_entry **find(struct cache *cache, const char *name, uint16_t type)
{
    const uint32_t hash = hash_of(name, type);

    for (size_t i = 0; i < CACHE_MAX_ENTRIES; i++) {
        if (cache->hashes[i] != hash)
            continue;

        const struct cache_entry *entry = cache->entries[i];
        if (entry && entry->type == type && strcmp(&entry->data[entry->head.size], name) == 0)
            return &cache->entries[i];
    }
    return NULL;
}

static void drop(struct cache *cache, struct cache_entry **slot)
{
    if (!slot || !*slot)
        return;
    cache->bytes -= (*slot)->bytes;
    free(*slot);
    *slot = NULL;
}

/* Returns an empty slot, once `bytes` more fit. */
static size_t make_room(struct cache *cache, size_t bytes)
{
    for (;;) {
        struct cache_entry **oldest = NULL;

        for (size_t i = 0; i < CACHE_MAX_ENTRIES; i++) {
            const struct cache_entry *entry = cache->entries[i];

            if (!entry && cache->bytes + bytes <= CACHE_MAX_BYTES)
                return i;
            if (entry && (!oldest || entry->last_use < (*oldest)->last_use))
                oldest = &cache->entries[i];
        }
        drop(cache, oldest);
    }
}

uint64_t *cache_get(struct cache *cache, const char *name, uint16_t type, uint64_t now,
                    struct answer *out)
{
    struct cache_entry **slot = find(cache, name, type);

    if (!slot || (*slot)->expires <= now) {
        drop(cache, slot);
        return NULL;
    }

    struct cache_entry *entry = *slot;
    entry->last_use = ++cache->uses;
    out->head = entry->head;
    out->head.ttl = (uint32_t)((entry->expires - now) / NS_PER_SECOND);
    memcpy(out->data, entry->data, entry->head.size);
    return &entry->stamp;
}

uint64_t *cache_put(struct cache *cache, const char *name, uint16_t type, uint64_t now,
                    const struct answer *answer)
{
    const size_t name_size = strlen(name) + 1;
    const size_t bytes = sizeof(struct cache_entry) + answer->head.size + name_size;

    drop(cache, find(cache, name, type));
    struct cache_entry *entry = answer->head.ttl > 0 ? malloc(bytes) : NULL;
    if (!entry)
        return NULL;
    *entry = (struct cache_entry){
        .expires = now + answer->head.ttl * NS_PER_SECOND,
        .last_use = ++cache->uses,
        .bytes = bytes,
        .type = type,
        .head = answer->head,
    };
    memcpy(mempcpy(entry->data, answer->data, answer->head.size), name, name_size);

    const size_t slot = make_room(cache, bytes);
    cache->hashes[slot] = hash_of(name, type);
    cache->entries[slot] = entry;
    cache->bytes += bytes;
    return &entry->stamp;
}

void cache_free(struct cache *cache)
{
    for (size_t i = 0; i < CACHE_MAX_ENTRIES; i++)
        drop(cache, &cache->entries[i]);
}
