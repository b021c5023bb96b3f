/* What the forwarder sends: entries, each after its size in decimal and a space. */
#pragma once

#include "base/buffer.h"

struct entry {
    const char *data;
    size_t size;
};

/* Finds the entry at `*at`, and moves past it. False if it has not come whole. */
bool entries_next(const struct buffer *input, size_t *at, struct entry *out);
