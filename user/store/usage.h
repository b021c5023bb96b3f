/* What one member uses: live sessions, and bytes.
 *
 * RUN/users/UID/holdings/tally is the user's lock, and keeps a sum to which each monitor adds its
 * session's growth. Nothing is subtracted, so removals need not update it. When the sum passes the
 * limit, or is missing, everything is measured again, and only that measurement can lead to a
 * refusal. */
#pragma once

#include "protocol/session.h"
#include "store/store.h"

/* One session's part. */
struct holding {
    uint64_t scratch;
    uint64_t stored;
};

/* store_create(), if places->tenant is within `users`. -EAGAIN at users.sessions, and -EDQUOT past
 * users.disk. */
int usage_claim(const struct places *places, const struct user_limits *users, const char *name,
                struct claim *out, struct error *err);
/* Measures the session and, if `homes`, the kept homes. -EDQUOT if the user holds more than
 * users.disk, unless the session has no kept home and has not grown since `last`. */
int usage_update(const struct places *places, const struct user_limits *users,
                 const struct claim *claim, uint64_t scratch, bool homes, struct holding *last,
                 struct error *err);
/* Discards the owner's sum, so that the next start measures again. For a session that was killed
 * before it could add its last growth. */
void usage_doubt(const struct places *places, uid_t owner);
/* Notes that the user can write in its stored changes from now on, or that it no longer can. Until
 * then, and once afterwards, the sum is not trusted. */
int usage_lend(const struct places *places, bool lent, struct error *err);
