/* A stub asks for a name's A and AAAA records at once. If the name is denied, that is one denial.
 */
#pragma once

#include "resolver/claim.h"

enum {
    TWINS_REMEMBERED = 32,
    TWINS_APART_MS = 1000,
};

/* It starts zeroed. */
struct twins {
    struct {
        uint64_t until; /* 0 once its twin has come */
        uint32_t pid;
        uint16_t type;
        char name[NAME_PLAIN_SIZE];
    } firsts[TWINS_REMEMBERED];
    size_t next;
};

/* Whether this process has just been denied the same name's other type of address. If not, the
 * lookup is remembered. */
bool twins_is_second(struct twins *twins, const struct claim *claim, uint32_t pid);
