/* Whose a session is: its name, user, policy and labels, which its session.start gives. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

/* Which sessions a reader wants. A zeroed one matches all. Only `labels` is its own. */
struct who {
    const char *name;
    const char *user; /* a name or a uid */
    const char *policy;
    struct strings labels; /* KEY=VALUE, or KEY for any value; a session must have each */
};

void who_free(struct who *who);
bool who_is_anyone(const struct who *who);
/* `start` may be NULL, which only a zeroed `who` matches. */
bool who_matches(const struct who *who, const json_t *start);
/* The name that `start` gives its session, or its container; NULL if it has none. */
const char *who_name(const json_t *start);
/* Calls `each` for the labels of `start`, in their order. */
void who_each_label(const json_t *start,
                    void (*each)(void *context, const char *key, const char *value), void *context);
