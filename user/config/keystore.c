/*
 * A keystore is a magic number, a version, a count, the entries, and a SHA-1 of all that with the
 * password. A certificate's entry is a kind, an alias, a time, a type and the DER. Numbers are
 * big-endian, and each text follows its length.
 */
#include "config/keystore.h"

#include "base/cleanup.h"
#include "base/digest.h"
#include "config/pem.h"

#include <ctype.h>
#include <nettle/base64.h>
#include <nettle/sha1.h>
#include <string.h>

#define MAGIC_AND_VERSION "\xfe\xed\xfe\xed\0\0\0\2"
/* The usual password in UTF-16, and a phrase that the format fixes. */
#define DIGEST_START "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"

enum {
    HEAD_SIZE = sizeof(MAGIC_AND_VERSION) - 1,
    COUNT_SIZE = 4,
    KIND_CERTIFICATE = 2,
    /* A certificate ends with its signature, so its last bytes tell it from any other. To compare
     * only those saves a start from decoding every root. */
    TAIL_SIZE = 16,
    TAIL_LETTERS = 24,
};

const char *const keystore_places[] = {"/etc/ssl/certs/java/cacerts",
                                       "/etc/pki/ca-trust/extracted/java/cacerts",
                                       "/opt/java/openjdk/lib/security/cacerts", NULL};

struct tail {
    uint8_t bytes[TAIL_SIZE];
};

struct store {
    struct buffer *out;
    struct tail *tails; /* one for each entry */
    size_t count;
};

struct reader {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static void skip(struct reader *reader, uint64_t size)
{
    reader->failed |= size > reader->left;
    if (!reader->failed) {
        reader->at += size;
        reader->left -= size;
    }
}

static uint64_t take_number(struct reader *reader, size_t size)
{
    const uint8_t *digits = reader->at;
    uint64_t number = 0;

    skip(reader, size);
    for (size_t i = 0; !reader->failed && i < size; i++)
        number = number << 8 | digits[i];
    return number;
}

static void set_number(char *to, uint64_t number, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (char)(number >> 8 * (size - 1 - i));
}

static void add_number(struct buffer *out, uint64_t number, size_t size)
{
    char digits[sizeof(number)];

    set_number(digits, number, size);
    buffer_add(out, digits, size);
}

static void add_sized(struct buffer *out, const void *data, size_t size, size_t digits)
{
    add_number(out, size, digits);
    buffer_add(out, data, size);
}

/* Counts the entry that ends at `end`, whose certificate has at least TAIL_SIZE bytes. */
static void note_entry(struct store *store, size_t end)
{
    struct buffer *out = store->out;
    struct tail *tail =
        out->failed ? NULL : array_push(&store->tails, &store->count, sizeof(*tail));

    if (tail)
        memcpy(tail->bytes, out->data + end - TAIL_SIZE, TAIL_SIZE);
    out->failed |= !tail;
}

bool keystore_is_known(const struct buffer *store)
{
    return store->size >= HEAD_SIZE + COUNT_SIZE &&
           memcmp(store->data, MAGIC_AND_VERSION, HEAD_SIZE) == 0;
}

/* Notes the entries up to the first that is not a certificate's. Returns where they end. */
static size_t read_entries(struct store *store)
{
    struct reader reader = {(const uint8_t *)store->out->data, store->out->size, false};
    size_t end = HEAD_SIZE + COUNT_SIZE;

    skip(&reader, HEAD_SIZE);
    for (uint64_t left = take_number(&reader, COUNT_SIZE); left > 0; left--) {
        const uint64_t kind = take_number(&reader, 4);

        skip(&reader, take_number(&reader, 2));
        skip(&reader, 8);
        skip(&reader, take_number(&reader, 2));

        const uint64_t size = take_number(&reader, 4);
        skip(&reader, size);
        if (reader.failed || kind != KIND_CERTIFICATE || size < TAIL_SIZE)
            break;
        end = store->out->size - reader.left;
        note_entry(store, end);
    }
    return end;
}

/* Returns the size, or 0 if it is not base64. */
static size_t decode(const char *text, size_t size, uint8_t *out)
{
    struct base64_decode_ctx context;
    size_t decoded = BASE64_DECODE_LENGTH(size);

    base64_decode_init(&context);
    return base64_decode_update(&context, &decoded, out, size, text) &&
                   base64_decode_final(&context)
               ? decoded
               : 0;
}

static bool has(const struct store *store, const struct pem_block *block)
{
    char letters[TAIL_LETTERS];
    uint8_t bytes[BASE64_DECODE_LENGTH(TAIL_LETTERS)];
    size_t missing = TAIL_LETTERS;

    for (size_t i = block->size; i > 0 && missing > 0; i--)
        if (!isspace((unsigned char)block->text[i - 1]))
            letters[--missing] = block->text[i - 1];

    const size_t size = missing ? 0 : decode(letters, TAIL_LETTERS, bytes);
    for (size_t i = 0; size >= TAIL_SIZE && i < store->count; i++)
        if (memcmp(store->tails[i].bytes, bytes + size - TAIL_SIZE, TAIL_SIZE) == 0)
            return true;
    return false;
}

static void add_entry(struct store *store, const struct pem_block *block)
{
    cleanup_free uint8_t *der = malloc(BASE64_DECODE_LENGTH(block->size) + 1);
    const size_t size = der ? decode(block->text, block->size, der) : 0;
    char alias[32];

    store->out->failed |= !der;
    if (size < TAIL_SIZE)
        return;
    snprintf(alias, sizeof(alias), "cordon:%zu", store->count);
    add_number(store->out, KIND_CERTIFICATE, 4);
    add_sized(store->out, alias, strlen(alias), 2);
    add_number(store->out, 0, 8);
    add_sized(store->out, "X.509", strlen("X.509"), 2);
    add_sized(store->out, der, size, 4);
    note_entry(store, store->out->size);
}

int keystore_extend(struct buffer *out, const char *pem)
{
    struct store store = {.out = out};
    struct sha1_ctx context;
    uint8_t digest[SHA1_DIGEST_SIZE];

    if (keystore_is_known(out)) {
        out->size = read_entries(&store);
    } else {
        out->size = 0;
        buffer_add(out, MAGIC_AND_VERSION, HEAD_SIZE);
        add_number(out, 0, COUNT_SIZE);
    }
    for (struct pem_block block; pem_next(&pem, &block);)
        if (!has(&store, &block))
            add_entry(&store, &block);
    free(store.tails);
    if (out->failed)
        return -ENOMEM;
    set_number(out->data + HEAD_SIZE, store.count, COUNT_SIZE);
    sha1_init(&context);
    sha1_update(&context, sizeof(DIGEST_START) - 1, (const uint8_t *)DIGEST_START);
    sha1_update(&context, out->size, (const uint8_t *)out->data);
    DIGEST_END(sha1, &context, digest);
    buffer_add(out, digest, sizeof(digest));
    return out->failed ? -ENOMEM : 0;
}
