/* The parts of a JWS (RFC 7515) that need no JSON library, and so can run in the monitor. */
#pragma once

#include "base/buffer.h"

#include <gmp.h>
#include <stdint.h>

enum {
    ES256_NUMBER_SIZE = 32,
    ES256_NUMBER_LENGTH = 43, /* in base64 without padding */
};

void es256_add_base64url(struct buffer *out, const void *data, size_t size);
/* Reads the first ES256_NUMBER_LENGTH characters of `text`, which must have that many. */
bool es256_read_number(const char *text, mpz_t number);
/* Appends a dot and the signature of what `token` holds. `private` is as for es256_read_number().
 * No copy of it is left in memory. Returns 0 or a negative errno. */
int es256_sign(const char *private, struct buffer *token);
