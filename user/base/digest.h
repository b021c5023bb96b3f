/* SHA-256 of bytes in memory. */
#pragma once

#include <nettle/version.h>
#include <stddef.h>

/* Ends one of nettle's hashes into an array of the digest's full size. Before version 4 that took a
 * length. */
#if NETTLE_VERSION_MAJOR < 4
#define DIGEST_END(hash, context, array) hash##_digest(context, sizeof(array), array)
#else
#define DIGEST_END(hash, context, array) hash##_digest(context, array)
#endif

enum {
    DIGEST_SIZE = 32,
    DIGEST_TEXT_SIZE = 2 * DIGEST_SIZE + 1,
};

/* Writes the first `wanted` bytes of the digest, at most DIGEST_SIZE, to `out`. */
void digest_bytes(const void *data, size_t size, void *out, size_t wanted);
/* The digest in hex, as sha256sum prints it. Returns `out`. */
const char *digest_text(const void *data, size_t size, char out[DIGEST_TEXT_SIZE]);
