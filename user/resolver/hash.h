/* FNV-1a. It has no key: every table here is small enough that the worst collisions cost little. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint32_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint32_t hash = 2166136261U;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 16777619U;
    return hash;
}
