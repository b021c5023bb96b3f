#include "credential/es256.h"

#include "base/cleanup.h"
#include "base/digest.h"
#include "base/random.h"
#include "base/wipe.h"

#include <nettle/base64.h>
#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <string.h>

void es256_add_base64url(struct buffer *out, const void *data, size_t size)
{
    const size_t room = BASE64_ENCODE_LENGTH(size) + BASE64_ENCODE_FINAL_LENGTH;
    cleanup_free char *text = malloc(room);
    struct base64_encode_ctx context;

    if (!text) {
        out->failed = true;
        return;
    }
    base64url_encode_init(&context);
    size_t length = base64_encode_update(&context, text, size, data);
    length += base64_encode_final(&context, text + length);
    while (length > 0 && text[length - 1] == '=')
        length--;
    buffer_add(out, text, length);
    explicit_bzero(text, room);
}

bool es256_read_number(const char *text, mpz_t number)
{
    uint8_t bytes[BASE64_DECODE_LENGTH(ES256_NUMBER_LENGTH)];
    struct base64_decode_ctx context;
    size_t size = sizeof(bytes);

    base64url_decode_init(&context);
    if (!base64_decode_update(&context, &size, bytes, ES256_NUMBER_LENGTH, text) ||
        size != ES256_NUMBER_SIZE)
        return false;
    nettle_mpz_set_str_256_u(number, size, bytes);
    return true;
}

/* Not inlined, so that wipe_stack() reaches its variables. */
static __attribute__((noinline)) int add_signature(const char *private, struct buffer *token)
{
    cleanup(dsa_signature_clear) struct dsa_signature signature;
    cleanup(ecc_scalar_clear) struct ecc_scalar key;
    uint8_t bytes[2 * ES256_NUMBER_SIZE];
    bool failed = false;
    mpz_t number;

    dsa_signature_init(&signature);
    ecc_scalar_init(&key, nettle_get_secp_256r1());
    mpz_init(number);

    const bool sound = es256_read_number(private, number) && ecc_scalar_set(&key, number);
    mpz_clear(number);
    if (!sound)
        return -EINVAL;
    digest_bytes(token->data, token->size, bytes, DIGEST_SIZE);
    ecdsa_sign(&key, &failed, random_for_nettle, DIGEST_SIZE, bytes, &signature);
    if (failed)
        return -EIO;
    nettle_mpz_get_str_256(ES256_NUMBER_SIZE, bytes, signature.r);
    nettle_mpz_get_str_256(ES256_NUMBER_SIZE, bytes + ES256_NUMBER_SIZE, signature.s);
    buffer_puts(token, ".");
    es256_add_base64url(token, bytes, sizeof(bytes));
    return token->failed ? -ENOMEM : 0;
}

int es256_sign(const char *private, struct buffer *token)
{
    wipe_numbers(true);

    const int rc = token->failed ? -ENOMEM : add_signature(private, token);
    wipe_numbers(false);
    wipe_stack();
    return rc;
}
