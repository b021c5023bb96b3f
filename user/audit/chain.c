/* The chain's members end a line and have fixed lengths, so they are found by counting back from
 * its end: no text inside the line can pass for one. A seal names the hash before it and signs its
 * own line, so it can be checked alone, wherever it was shipped. */
#include "audit/chain.h"

#include "base/digest.h"

#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <string.h>

#define LINE_END "}\n"
#define LATE     ",\"late\":true"

void chain_hash(const char *previous, const char *bytes, size_t size,
                char out[CHAIN_HASH_LENGTH + 1])
{
    uint8_t digest[SHA256_DIGEST_SIZE];
    struct sha256_ctx context;

    sha256_init(&context);
    sha256_update(&context, CHAIN_HASH_LENGTH,
                  (const uint8_t *)(*previous ? previous : SEAL_NO_HASH));
    sha256_update(&context, size, (const uint8_t *)bytes);
    DIGEST_END(sha256, &context, digest);
    base16_encode_update(out, sizeof(digest), digest);
    out[CHAIN_HASH_LENGTH] = '\0';
}

static void add_member(struct buffer *out, const char *name, const char *value)
{
    buffer_puts(out, ",\"");
    buffer_puts(out, name);
    buffer_puts(out, "\":\"");
    buffer_puts(out, value);
    buffer_puts(out, "\"");
}

static int withdraw(struct buffer *out, size_t start, int rc)
{
    out->size = start;
    out->failed = false;
    if (out->data)
        out->data[start] = '\0';
    return rc;
}

static int close_line(struct chain *chain, struct buffer *out, size_t start)
{
    char hash[CHAIN_HASH_LENGTH + 1];

    chain_hash(chain->hash, out->data + start, out->size - start, hash);
    add_member(out, "hash", hash);
    buffer_puts(out, LINE_END);
    if (out->failed)
        return withdraw(out, start, -ENOMEM);
    memcpy(chain->hash, hash, sizeof(hash));
    return 0;
}

int chain_add(struct chain *chain, struct buffer *out, size_t start)
{
    if (out->failed)
        return withdraw(out, start, -ENOMEM);
    out->size -= strlen(LINE_END);

    const int rc = close_line(chain, out, start);
    chain->unsealed |= rc == 0;
    return rc;
}

int chain_seal(struct chain *chain, const char *lib, struct buffer *out, size_t start,
               struct error *err)
{
    struct seal seal;

    if (out->failed)
        return withdraw(out, start, error_memory(err));
    out->size -= strlen(LINE_END);
    if (chain->late)
        buffer_puts(out, LATE);
    add_member(out, "previous", *chain->hash ? chain->hash : SEAL_NO_HASH);

    const int rc = seal_sign(lib, out->data + start, out->size - start, &seal, err);
    if (rc < 0)
        return withdraw(out, start, rc);
    add_member(out, "key", seal.key);
    add_member(out, "signature", seal.signature);
    if (close_line(chain, out, start) < 0)
        return error_memory(err);
    chain->unsealed = chain->late = false;
    return 0;
}

/* Moves `*end` back over `text`, if the line has that there. */
static bool step_back(const char *line, size_t *end, const char *text)
{
    const size_t length = strlen(text);

    if (*end < length || memcmp(line + *end - length, text, length) != 0)
        return false;
    *end -= length;
    return true;
}

/* The same for a member whose value has `length` bytes; returns the value, or NULL. */
static const char *member_before(const char *line, size_t *end, const char *opening, size_t length)
{
    if (!step_back(line, end, "\"") || *end < length)
        return NULL;
    *end -= length;

    const char *value = line + *end;
    return step_back(line, end, opening) ? value : NULL;
}

static bool is_hash(const char *text)
{
    /* The closing quote ends the scan. */
    return text && strspn(text, "0123456789abcdef") == CHAIN_HASH_LENGTH;
}

struct chain_link chain_parse(const char *line, size_t size)
{
    if (!step_back(line, &size, LINE_END))
        return (struct chain_link){0};

    const char *hash = member_before(line, &size, ",\"hash\":\"", CHAIN_HASH_LENGTH);
    if (!is_hash(hash))
        return (struct chain_link){0};

    const struct chain_link plain = {.hash = hash, .hashed = size};
    struct chain_link link = plain;
    link.signature = member_before(line, &size, ",\"signature\":\"", SEAL_SIGNATURE_LENGTH);
    link.key = link.signature ? member_before(line, &size, ",\"key\":\"", SEAL_KEY_LENGTH) : NULL;
    link.signed_size = size;
    if (link.key)
        link.previous = member_before(line, &size, ",\"previous\":\"", CHAIN_HASH_LENGTH);
    link.late = step_back(line, &size, LATE);
    return is_hash(link.previous) ? link : plain;
}

bool chain_is_signed(const char *line, const struct chain_link *link)
{
    struct seal seal = {0};

    memcpy(seal.key, link->key, SEAL_KEY_LENGTH);
    memcpy(seal.signature, link->signature, SEAL_SIGNATURE_LENGTH);
    return seal_check(&seal, line, link->signed_size);
}

void chain_resume(struct chain *chain, const char *line, size_t size)
{
    const struct chain_link link = chain_parse(line, size);

    *chain = (struct chain){.unsealed = !link.signature, .late = !link.signature};
    if (link.hash)
        memcpy(chain->hash, link.hash, CHAIN_HASH_LENGTH);
}

bool chain_follows(struct chain *chain, const char *line, size_t size)
{
    const struct chain_link link = chain_parse(line, size);
    char computed[CHAIN_HASH_LENGTH + 1];

    if (!link.hash)
        return false;
    chain_hash(chain->hash, line, link.hashed, computed);
    memcpy(chain->hash, link.hash, CHAIN_HASH_LENGTH);
    return strcmp(computed, chain->hash) == 0;
}
