#include "audit/ration.h"

#include "base/cleanup.h"
#include "base/digest.h"

#include <nettle/sha2.h>
#include <string.h>

enum {
    MARKS = 1 << 14
};

/*
 * A cryptographic hash, because the session chooses the text, and could otherwise make a new denial
 * pass for a repeat.
 */
struct ration_mark {
    uint64_t words[2];
};

/* The process and the arguments are left out: they differ between repeats of one attempt. */
static struct ration_mark mark_of(const struct event *event)
{
    char address[INET6_ADDRSTRLEN];
    const uint32_t numbers[] = {event->type, event->reason, event->port, event->unenforced};
    const char *const texts[] = {
        event->rule,
        event->program,
        event->protocol,
        event->host,
        event->query,
        event->path,
        event->method,
        event->name,
        event->address ? address_format(event->address, address) : NULL,
    };
    struct sha256_ctx context;
    uint8_t digest[DIGEST_SIZE];
    struct ration_mark mark;

    sha256_init(&context);
    sha256_update(&context, sizeof(numbers), (const uint8_t *)numbers);
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        const char *text = texts[i] ?: "";
        sha256_update(&context, strlen(text) + 1, (const uint8_t *)text);
    }
    DIGEST_END(sha256, &context, digest);
    memcpy(&mark, digest, sizeof(mark));
    return mark;
}

bool ration_admits(struct ration *ration, const struct event *event)
{
    if (event->type == EVENT_GRANT)
        return true;
    if (event->verdict != VERDICT_DENY)
        return event->type == EVENT_CREDENTIAL && event->verdict == VERDICT_NONE;
    if (!ration->seen && !(ration->seen = calloc(MARKS, sizeof(*ration->seen))))
        return true;

    const struct ration_mark mark = mark_of(event);
    struct ration_mark *slot = &ration->seen[mark.words[0] % MARKS];
    const bool repeat = memcmp(slot, &mark, sizeof(mark)) == 0;
    *slot = mark;
    return !repeat;
}

void ration_free(struct ration *ration)
{
    free(take_pointer(&ration->seen));
}
