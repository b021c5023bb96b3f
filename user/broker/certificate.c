/* RFC 5280 has the certificate's fields, and RFC 5915 those of the key's file. */
#include "broker/certificate.h"

#include "base/cleanup.h"
#include "base/digest.h"
#include "base/random.h"
#include "base/wipe.h"

#include <nettle/base64.h>
#include <nettle/bignum.h>
#include <nettle/ecc-curve.h>
#include <nettle/ecdsa.h>
#include <string.h>
#include <sys/param.h>

enum tag {
    TAG_INTEGER = 0x02,
    TAG_BITS = 0x03,
    TAG_BYTES = 0x04,
    TAG_TEXT = 0x0c,
    TAG_SHORT_TIME = 0x17,
    TAG_LONG_TIME = 0x18,
    TAG_SEQUENCE = 0x30,
    TAG_SET = 0x31,
    TAG_PLAIN_FIELD = 0x80, /* plus the field's number, as for the next */
    TAG_FIELD = 0xa0,
    TAG_DNS_NAME = TAG_PLAIN_FIELD + 2,
    TAG_ADDRESS = TAG_PLAIN_FIELD + 7,
};

/* The last number of 2.5.29.N. */
enum extension {
    EXTENSION_KEY_ID = 14,
    EXTENSION_KEY_USAGE = 15,
    EXTENSION_NAMES = 17,
    EXTENSION_BASIC_CONSTRAINTS = 19,
    EXTENSION_NAME_CONSTRAINTS = 30,
    EXTENSION_ISSUER_KEY_ID = 35,
    EXTENSION_PURPOSE = 37,
};

enum {
    KEY_ID_SIZE = 20,
    PEM_LINE_BYTES = 48,
    FIRST_LONG_YEAR = 2050,
};

/* Parts that never change, in DER. */
#define VERSION_3         "\xa0\x03\x02\x01\x02"
#define KEY_VERSION_1     "\x02\x01\x01"
#define ECDSA_WITH_SHA256 "\x30\x0a\x06\x08\x2a\x86\x48\xce\x3d\x04\x03\x02"
#define CURVE_P256        "\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07"
#define KEY_ON_P256       "\x30\x13\x06\x07\x2a\x86\x48\xce\x3d\x02\x01" CURVE_P256
#define COMMON_NAME       "\x06\x03\x55\x04\x03"
#define EXTENSION_STEM    "\x06\x03\x55\x1d"
#define CRITICAL          "\x01\x01\xff"
#define CA_OF_NO_OTHER_CA "\x30\x06\x01\x01\xff\x02\x01\x00"
#define NOT_A_CA          "\x30\x00"
#define SIGNS_CERTIFICATE "\x03\x02\x02\x04"
#define SIGNS_HANDSHAKE   "\x03\x02\x07\x80"
#define TLS_SERVER        "\x30\x0a\x06\x08\x2b\x06\x01\x05\x05\x07\x03\x01"
#define SIZED(literal)    literal, sizeof(literal) - 1

/* Makes all that was added since `start` the contents of one value. */
static void wrap(struct buffer *der, size_t start, unsigned tag)
{
    const size_t size = der->size - start;
    uint8_t head[2 + sizeof(size)] = {(uint8_t)tag, (uint8_t)size};
    size_t digits = 0;

    for (size_t rest = size; size >= 0x80 && rest > 0; rest >>= 8)
        head[1] = (uint8_t)(0x80 | ++digits);
    for (size_t i = 0; i < digits; i++)
        head[2 + i] = (uint8_t)(size >> 8 * (digits - 1 - i));
    buffer_add(der, head, 2 + digits);
    if (der->failed)
        return;
    memmove(der->data + start + 2 + digits, der->data + start, size);
    memcpy(der->data + start, head, 2 + digits);
}

static void add_value(struct buffer *der, unsigned tag, const void *data, size_t size)
{
    const size_t start = der->size;

    buffer_add(der, data, size);
    wrap(der, start, tag);
}

static void add_name(struct buffer *der, const char *role, const char *session)
{
    const size_t start = der->size;
    char name[64];

    snprintf(name, sizeof(name), "cordon %s %.32s", role, session);
    buffer_add(der, SIZED(COMMON_NAME));
    add_value(der, TAG_TEXT, name, strlen(name));
    wrap(der, start, TAG_SEQUENCE);
    wrap(der, start, TAG_SET);
    wrap(der, start, TAG_SEQUENCE);
}

static void add_time(struct buffer *der, time_t when)
{
    char text[sizeof("20500101000000Z")];
    struct tm parts;

    if (!gmtime_r(&when, &parts) || !strftime(text, sizeof(text), "%Y%m%d%H%M%SZ", &parts))
        der->failed = true;
    else if (parts.tm_year + 1900 < FIRST_LONG_YEAR)
        add_value(der, TAG_SHORT_TIME, text + 2, strlen(text + 2));
    else
        add_value(der, TAG_LONG_TIME, text, strlen(text));
}

static void add_point(struct buffer *der, const struct certificate_key *key)
{
    const size_t start = der->size;

    buffer_add(der, "", 1); /* no bit is unused */
    buffer_add(der, key->public, sizeof(key->public));
    wrap(der, start, TAG_BITS);
}

static void add_extension(struct buffer *der, enum extension which, bool critical,
                          const void *value, size_t size)
{
    const size_t start = der->size;

    buffer_add(der, SIZED(EXTENSION_STEM));
    buffer_add(der, &(uint8_t){(uint8_t)which}, 1);
    if (critical)
        buffer_add(der, SIZED(CRITICAL));
    add_value(der, TAG_BYTES, value, size);
    wrap(der, start, TAG_SEQUENCE);
}

/* The same for a value that was built, which it frees. */
static void move_extension(struct buffer *der, enum extension which, bool critical,
                           struct buffer *value)
{
    der->failed |= value->failed;
    add_extension(der, which, critical, value->data, value->size);
    buffer_free(value);
}

static void add_key_ids(struct buffer *der, const struct certificate_key *subject,
                        const struct certificate_key *issuer)
{
    struct buffer value = {0};
    uint8_t id[KEY_ID_SIZE];

    digest_bytes(subject->public, sizeof(subject->public), id, sizeof(id));
    add_value(&value, TAG_BYTES, id, sizeof(id));
    move_extension(der, EXTENSION_KEY_ID, false, &value);
    digest_bytes(issuer->public, sizeof(issuer->public), id, sizeof(id));
    add_value(&value, TAG_PLAIN_FIELD, id, sizeof(id));
    wrap(&value, 0, TAG_SEQUENCE);
    move_extension(der, EXTENSION_ISSUER_KEY_ID, false, &value);
}

static void add_subtree(struct buffer *der, enum tag tag, const void *data, size_t size)
{
    const size_t start = der->size;

    add_value(der, tag, data, size);
    wrap(der, start, TAG_SEQUENCE);
}

static void add_root_extensions(struct buffer *der, const struct strings *names)
{
    static const uint8_t every_address[2 * 16]; /* a network and its mask */
    struct buffer limits = {0};

    add_extension(der, EXTENSION_BASIC_CONSTRAINTS, true, SIZED(CA_OF_NO_OTHER_CA));
    add_extension(der, EXTENSION_KEY_USAGE, true, SIZED(SIGNS_CERTIFICATE));
    for (size_t i = 0; i < names->count; i++)
        add_subtree(&limits, TAG_DNS_NAME, names->items[i], strlen(names->items[i]));
    wrap(&limits, 0, TAG_FIELD + 0); /* what is permitted */

    const size_t excluded = limits.size;
    add_subtree(&limits, TAG_ADDRESS, every_address, sizeof(every_address) / 4);
    add_subtree(&limits, TAG_ADDRESS, every_address, sizeof(every_address));
    wrap(&limits, excluded, TAG_FIELD + 1);
    wrap(&limits, 0, TAG_SEQUENCE);
    move_extension(der, EXTENSION_NAME_CONSTRAINTS, true, &limits);
}

static void add_server_extensions(struct buffer *der, const struct strings *names)
{
    struct buffer list = {0};

    add_extension(der, EXTENSION_BASIC_CONSTRAINTS, true, SIZED(NOT_A_CA));
    add_extension(der, EXTENSION_KEY_USAGE, true, SIZED(SIGNS_HANDSHAKE));
    add_extension(der, EXTENSION_PURPOSE, false, SIZED(TLS_SERVER));
    for (size_t i = 0; i < names->count; i++)
        add_value(&list, TAG_DNS_NAME, names->items[i], strlen(names->items[i]));
    wrap(&list, 0, TAG_SEQUENCE);
    move_extension(der, EXTENSION_NAMES, false, &list);
}

/* The part that is signed. `der` is empty. */
static void add_statement(struct buffer *der, const struct certificate_terms *terms,
                          const struct certificate_key *root, const struct certificate_key *subject)
{
    /* The key is new and random, so a part of it serves as the serial number. Its first byte, 4,
     * makes that positive. */
    buffer_add(der, SIZED(VERSION_3));
    add_value(der, TAG_INTEGER, subject->public, 16);
    buffer_add(der, SIZED(ECDSA_WITH_SHA256));
    add_name(der, "CA", terms->session);

    size_t start = der->size;
    add_time(der, terms->from);
    add_time(der, terms->until);
    wrap(der, start, TAG_SEQUENCE);
    add_name(der, subject == root ? "CA" : "broker", terms->session);

    start = der->size;
    buffer_add(der, SIZED(KEY_ON_P256));
    add_point(der, subject);
    wrap(der, start, TAG_SEQUENCE);

    start = der->size;
    add_key_ids(der, subject, root);
    (subject == root ? add_root_extensions : add_server_extensions)(der, &terms->names);
    wrap(der, start, TAG_SEQUENCE);
    wrap(der, start, TAG_FIELD + 3);
    wrap(der, 0, TAG_SEQUENCE);
}

static void add_integer(struct buffer *der, const mpz_t number)
{
    uint8_t bytes[1 + CERTIFICATE_NUMBER_SIZE];
    const size_t size = nettle_mpz_sizeinbase_256_s(number);

    nettle_mpz_get_str_256(size, bytes, number);
    add_value(der, TAG_INTEGER, bytes, size);
}

/* Signs what `der` holds, and makes a certificate of both. */
static int sign(struct buffer *der, const struct certificate_key *root)
{
    cleanup(dsa_signature_clear) struct dsa_signature signature;
    cleanup(ecc_scalar_clear) struct ecc_scalar key;
    uint8_t digest[DIGEST_SIZE];
    bool failed = false;
    mpz_t number;

    dsa_signature_init(&signature);
    ecc_scalar_init(&key, nettle_get_secp_256r1());
    nettle_mpz_init_set_str_256_u(number, sizeof(root->private), root->private);

    const bool sound = ecc_scalar_set(&key, number);
    mpz_clear(number);
    if (!sound || der->failed)
        return sound ? -ENOMEM : -EINVAL;
    digest_bytes(der->data, der->size, digest, sizeof(digest));
    ecdsa_sign(&key, &failed, random_for_nettle, sizeof(digest), digest, &signature);
    buffer_add(der, SIZED(ECDSA_WITH_SHA256));

    const size_t start = der->size;
    buffer_add(der, "", 1); /* no bit is unused */
    add_integer(der, signature.r);
    add_integer(der, signature.s);
    wrap(der, start + 1, TAG_SEQUENCE);
    wrap(der, start, TAG_BITS);
    wrap(der, 0, TAG_SEQUENCE);
    return failed ? -EIO : 0;
}

static int add_pem(struct buffer *out, const char *label, const struct buffer *der)
{
    char line[BASE64_ENCODE_RAW_LENGTH(PEM_LINE_BYTES)];

    buffer_printf(out, "-----BEGIN %s-----\n", label);
    for (size_t at = 0; at < der->size; at += PEM_LINE_BYTES) {
        const size_t size = MIN(der->size - at, PEM_LINE_BYTES);

        base64_encode_raw(line, size, (const uint8_t *)der->data + at);
        buffer_add(out, line, BASE64_ENCODE_RAW_LENGTH(size));
        buffer_puts(out, "\n");
    }
    buffer_printf(out, "-----END %s-----\n", label);
    return der->failed || out->failed ? -ENOMEM : 0;
}

int certificate_make_key(struct certificate_key *out)
{
    cleanup(ecc_point_clear) struct ecc_point public;
    cleanup(ecc_scalar_clear) struct ecc_scalar private;
    bool failed = false;
    mpz_t x;
    mpz_t y;

    ecc_point_init(&public, nettle_get_secp_256r1());
    ecc_scalar_init(&private, nettle_get_secp_256r1());
    mpz_inits(x, y, NULL);
    ecdsa_generate_keypair(&public, &private, &failed, random_for_nettle);
    ecc_scalar_get(&private, x);
    nettle_mpz_get_str_256(CERTIFICATE_NUMBER_SIZE, out->private, x);
    ecc_point_get(&public, x, y);
    out->public[0] = 4; /* both coordinates follow */
    nettle_mpz_get_str_256(CERTIFICATE_NUMBER_SIZE, out->public + 1, x);
    nettle_mpz_get_str_256(CERTIFICATE_NUMBER_SIZE, out->public + 1 + CERTIFICATE_NUMBER_SIZE, y);
    mpz_clears(x, y, NULL);
    return failed ? -EIO : 0;
}

int certificate_write_server(const struct certificate_terms *terms,
                             const struct certificate_key *root,
                             const struct certificate_key *server, struct buffer *out)
{
    cleanup(buffer_free) struct buffer der = {0};

    add_statement(&der, terms, root, server);
    return sign(&der, root) ?: add_pem(out, "CERTIFICATE", &der);
}

int certificate_write_root(const struct certificate_terms *terms,
                           const struct certificate_key *root, struct buffer *out)
{
    return certificate_write_server(terms, root, root, out);
}

int certificate_write_key(const struct certificate_key *key, struct buffer *out)
{
    cleanup(wipe_buffer) struct buffer der = {0};

    buffer_add(&der, SIZED(KEY_VERSION_1));
    add_value(&der, TAG_BYTES, key->private, sizeof(key->private));
    add_value(&der, TAG_FIELD + 0, SIZED(CURVE_P256));

    const size_t start = der.size;
    add_point(&der, key);
    wrap(&der, start, TAG_FIELD + 1);
    wrap(&der, 0, TAG_SEQUENCE);
    return add_pem(out, "EC PRIVATE KEY", &der);
}
