#include "base/digest.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <string.h>

_Static_assert(DIGEST_SIZE == SHA256_DIGEST_SIZE, "it is SHA-256");

void digest_bytes(const void *data, size_t size, void *out, size_t wanted)
{
    struct sha256_ctx context;
    uint8_t digest[DIGEST_SIZE];

    sha256_init(&context);
    sha256_update(&context, size, data);
    DIGEST_END(sha256, &context, digest);
    memcpy(out, digest, wanted);
}

const char *digest_text(const void *data, size_t size, char out[DIGEST_TEXT_SIZE])
{
    uint8_t sum[DIGEST_SIZE];

    digest_bytes(data, size, sum, sizeof(sum));
    base16_encode_update(out, sizeof(sum), sum);
    out[DIGEST_TEXT_SIZE - 1] = '\0';
    return out;
}
