/* Random bytes for nettle. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* As nettle's callback. On failure it sets the bool at `failed`, and the caller must discard what
 * was made from the bytes. */
void random_for_nettle(void *failed, size_t size, uint8_t *out);
