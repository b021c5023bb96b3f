/* A shipped seal counts whichever key made it: root can replace the host's key, and that must not
 * silence the seals of the old one. */
#include "audit/verify_shipped.h"

#include "base/cleanup.h"

#include <string.h>

#define LINE_START "{\"v\":"

struct shipped_seal {
    char name[VERIFY_NAME_SIZE];
    uint64_t seq;
    char hash[CHAIN_HASH_LENGTH + 1];
};

static int add_seal(struct verify_shipped *shipped, const char *line, size_t size)
{
    const struct chain_link link = chain_parse(line, size);
    struct shipped_seal seal;

    if (!link.signature)
        return 0;

    cleanup(json_decrefp) json_t *object = json_loadb(line, size, 0, NULL);
    const json_int_t seq = json_integer_value(json_object_get(object, "seq"));
    chain_hash(link.previous, line, link.hashed, seal.hash);
    if (seq <= 0 || memcmp(seal.hash, link.hash, CHAIN_HASH_LENGTH) != 0 ||
        !chain_is_signed(line, &link))
        return -EBADMSG;
    seal.seq = (uint64_t)seq;
    verify_kind_of(object, seal.name);

    struct shipped_seal *slot = array_push(&shipped->seals, &shipped->count, sizeof(*slot));
    if (!slot)
        return -ENOMEM;
    *slot = seal;
    return 0;
}

int verify_shipped_add(struct verify_shipped *shipped, const char *line, size_t size)
{
    cleanup(buffer_free) struct buffer clean = {0};
    const char *start = memmem(line, size, LINE_START, strlen(LINE_START));
    const char *end = memrchr(line, '}', size);

    if (!start || !end || end < start)
        return 0;
    buffer_add(&clean, start, (size_t)(end - start));
    buffer_puts(&clean, "}\n");
    return clean.failed ? -ENOMEM : add_seal(shipped, clean.data, clean.size);
}

static int compare(const struct shipped_seal *seal, const char *name, uint64_t seq)
{
    return strcmp(seal->name, name) ?: (seal->seq > seq) - (seal->seq < seq);
}

static int compare_seals(const void *a, const void *b)
{
    const struct shipped_seal *other = b;

    return compare(a, other->name, other->seq);
}

void verify_shipped_sort(struct verify_shipped *shipped)
{
    if (shipped->count)
        qsort(shipped->seals, shipped->count, sizeof(*shipped->seals), compare_seals);
}

static size_t count_before(const struct verify_shipped *shipped, const char *name, uint64_t seq)
{
    size_t low = 0, high = shipped->count;

    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (compare(&shipped->seals[middle], name, seq) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int verify_shipped_match(const struct verify_shipped *shipped, const char *name, uint64_t seq,
                         const char *hash)
{
    int match = 0;

    for (size_t i = count_before(shipped, name, seq);
         i < shipped->count && compare(&shipped->seals[i], name, seq) == 0; i++) {
        if (strcmp(shipped->seals[i].hash, hash) != 0)
            return -1;
        match = 1;
    }
    return match;
}

uint64_t verify_shipped_last(const struct verify_shipped *shipped, const char *name)
{
    const size_t count = count_before(shipped, name, UINT64_MAX);
    const struct shipped_seal *last = count ? &shipped->seals[count - 1] : NULL;

    return last && strcmp(last->name, name) == 0 ? last->seq : 0;
}

void verify_shipped_free(struct verify_shipped *shipped)
{
    free(shipped->seals);
    *shipped = (struct verify_shipped){0};
}
