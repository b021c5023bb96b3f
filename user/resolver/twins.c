#include "resolver/twins.h"

#include "base/clock.h"

#include <string.h>

bool twins_is_second(struct twins *twins, const struct claim *claim, uint32_t pid)
{
    const uint64_t now = clock_boot();
    const size_t size = strlen(claim->name) + 1;

    if (!answer_type_is_address(claim->type) || size > NAME_PLAIN_SIZE)
        return false;
    for (size_t i = 0; i < TWINS_REMEMBERED; i++) {
        __auto_type first = &twins->firsts[i];

        if (first->until > now && first->pid == pid && first->type != claim->type &&
            strcmp(first->name, claim->name) == 0) {
            first->until = 0;
            return true;
        }
    }

    __auto_type first = &twins->firsts[twins->next++ % TWINS_REMEMBERED];
    first->until = now + TWINS_APART_MS * NS_PER_MS;
    first->pid = pid;
    first->type = claim->type;
    memcpy(first->name, claim->name, size);
    return false;
}
