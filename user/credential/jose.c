#include "credential/jose.h"

#include "base/cleanup.h"
#include "base/digest.h"
#include "base/random.h"
#include "credential/es256.h"

#include <nettle/base64.h>
#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <string.h>

struct pair {
    struct ecc_point public;
    struct ecc_scalar private;
    mpz_t x, y, d;
};

static void pair_init(struct pair *pair)
{
    ecc_point_init(&pair->public, nettle_get_secp_256r1());
    ecc_scalar_init(&pair->private, nettle_get_secp_256r1());
    mpz_inits(pair->x, pair->y, pair->d, NULL);
}

static void pair_clear(struct pair *pair)
{
    ecc_point_clear(&pair->public);
    ecc_scalar_clear(&pair->private);
    mpz_clears(pair->x, pair->y, pair->d, NULL);
}

static json_t *from_bytes(const uint8_t *bytes, size_t size)
{
    cleanup(buffer_free) struct buffer text = {0};

    es256_add_base64url(&text, bytes, size);
    return text.failed ? NULL : json_string(text.data);
}

static json_t *from_number(const mpz_t number)
{
    uint8_t bytes[ES256_NUMBER_SIZE];

    nettle_mpz_get_str_256(sizeof(bytes), bytes, number);
    return from_bytes(bytes, sizeof(bytes));
}

static bool read_number(const char *text, mpz_t number)
{
    return strlen(text) == ES256_NUMBER_LENGTH && es256_read_number(text, number);
}

static bool read_point(const json_t *key, struct pair *pair)
{
    const char *type, *curve, *x, *y;

    return json_unpack((json_t *)key, "{ss ss ss ss}", "kty", &type, "crv", &curve, "x", &x, "y",
                       &y) == 0 &&
           strcmp(type, "EC") == 0 && strcmp(curve, "P-256") == 0 && read_number(x, pair->x) &&
           read_number(y, pair->y) && ecc_point_set(&pair->public, pair->x, pair->y);
}

static bool read_pair(const json_t *key, struct pair *pair)
{
    return read_point(key, pair) &&
           read_number(json_string_value(json_object_get(key, "d")) ?: "", pair->d) &&
           ecc_scalar_set(&pair->private, pair->d);
}

/* Just the members that a thumbprint covers. */
static json_t *from_point(const struct pair *pair)
{
    return json_pack("{ss ss so so}", "kty", "EC", "crv", "P-256", "x", from_number(pair->x), "y",
                     from_number(pair->y));
}

static json_t *thumbprint(const struct pair *pair)
{
    cleanup(json_decrefp) json_t *point = from_point(pair);
    cleanup_free char *text = json_dumps(point, JSON_COMPACT | JSON_SORT_KEYS);
    uint8_t digest[DIGEST_SIZE];

    if (!text)
        return NULL;
    digest_bytes(text, strlen(text), digest, sizeof(digest));
    return from_bytes(digest, sizeof(digest));
}

json_t *jose_generate(void)
{
    cleanup(pair_clear) struct pair pair;
    bool failed = false;

    pair_init(&pair);
    ecdsa_generate_keypair(&pair.public, &pair.private, &failed, random_for_nettle);
    ecc_point_get(&pair.public, pair.x, pair.y);
    ecc_scalar_get(&pair.private, pair.d);

    cleanup(json_decrefp) json_t *key = from_point(&pair);
    if (failed || json_object_set_new(key, "d", from_number(pair.d)) < 0)
        return NULL;
    return json_incref(key);
}

json_t *jose_public(const json_t *key, bool private)
{
    cleanup(pair_clear) struct pair pair;

    pair_init(&pair);
    if (!(private ? read_pair : read_point)(key, &pair))
        return NULL;

    cleanup(json_decrefp) json_t *public = from_point(&pair);
    if (json_object_update_new(public, json_pack("{so ss ss}", "kid", thumbprint(&pair), "use",
                                                 "sig", "alg", "ES256")) < 0)
        return NULL;
    return json_incref(public);
}

static void add_part(struct buffer *out, const json_t *part)
{
    cleanup_free char *text = json_dumps(part, JSON_COMPACT);

    if (text)
        es256_add_base64url(out, text, strlen(text));
    else
        out->failed = true;
}

void jose_add_signed_part(struct buffer *out, const json_t *header, const json_t *claims)
{
    add_part(out, header);
    buffer_puts(out, ".");
    add_part(out, claims);
}

void jose_add_signature(struct buffer *out, const void *signature, size_t size)
{
    buffer_puts(out, ".");
    es256_add_base64url(out, signature, size);
}

/* Takes only the one spelling that es256_add_base64url() gives. */
static bool read_base64url(const char *text, size_t length, struct buffer *out)
{
    cleanup_free uint8_t *bytes = malloc(BASE64_DECODE_LENGTH(length) + 1);
    cleanup(buffer_free) struct buffer again = {0};
    struct base64_decode_ctx context;
    size_t size = BASE64_DECODE_LENGTH(length);

    base64url_decode_init(&context);
    if (!bytes || !base64_decode_update(&context, &size, bytes, length, text))
        return false;
    buffer_add(out, bytes, size);
    es256_add_base64url(&again, bytes, size);
    return !out->failed && again.size == length && memcmp(buffer_text(&again), text, length) == 0;
}

static bool is_signed_by(const json_t *key, const char *text, const uint8_t *bytes)
{
    cleanup(dsa_signature_clear) struct dsa_signature signature;
    cleanup(pair_clear) struct pair pair;
    uint8_t digest[DIGEST_SIZE];

    dsa_signature_init(&signature);
    pair_init(&pair);
    digest_bytes(text, strlen(text), digest, sizeof(digest));
    nettle_mpz_set_str_256_u(signature.r, ES256_NUMBER_SIZE, bytes);
    nettle_mpz_set_str_256_u(signature.s, ES256_NUMBER_SIZE, bytes + ES256_NUMBER_SIZE);
    return read_point(key, &pair) && ecdsa_verify(&pair.public, sizeof(digest), digest, &signature);
}

/*
 * The token's header is ignored: there is one algorithm, and nothing is parsed before it is
 * verified.
 */
json_t *jose_verify(const json_t *keys, const char *token)
{
    cleanup(buffer_free) struct buffer signature = {0};
    cleanup(buffer_free) struct buffer claims = {0};
    const char *first = strchr(token, '.');
    const char *last = strrchr(token, '.');
    cleanup_free char *text = first != last ? strndup(token, (size_t)(last - token)) : NULL;

    if (!text || !read_base64url(last + 1, strlen(last + 1), &signature) ||
        signature.size != 2 * (size_t)ES256_NUMBER_SIZE)
        return NULL;
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (is_signed_by(json_array_get(keys, i), text, (const uint8_t *)signature.data) &&
            read_base64url(first + 1, (size_t)(last - first - 1), &claims))
            return json_loadb(claims.data, claims.size, 0, NULL);
    return NULL;
}
