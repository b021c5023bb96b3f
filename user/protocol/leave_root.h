/* Root's verbs give up root before they read what a member, a session or a model wrote. They go on
 * as a member's verbs do, through a monitor, which from then on permits only what the verb needs.
 */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

/* What a verb may still do, besides finding sessions and reading their records. */
enum power {
    POWER_CURSORS = 1 << 0,  /* move a follower's cursors */
    POWER_REMOVE = 1 << 1,   /* remove ended sessions */
    POWER_GRANT = 1 << 2,    /* change a session's rules */
    POWER_COMMANDS = 1 << 3, /* run commands in a session, and stop it */
};

/* Becomes RESERVED_ID_READER for good, under seccomp. `powers` is a set of enum power. With a
 * `session`, every other one is out of reach. Does nothing in a process that is not root. */
int leave_root(const struct request *request, unsigned powers, const char *session,
               struct error *err);
/* For a verb that needs root afterwards: calls `work` in a child that has left root, with no
 * powers, and returns its result, its error and what it appended. Any other process just calls it.
 */
typedef int leave_root_work(const void *context, struct buffer *out, struct error *err);
int leave_root_for(const struct places *places, leave_root_work *work, const void *context,
                   struct buffer *out, struct error *err);
/* leave_root() with no monitor, for a process that has all the descriptors that it needs. */
int leave_root_alone(struct error *err);
