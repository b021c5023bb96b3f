/* Where sessions are kept. Each has a lasting directory, LIB/sessions/ID, for its record and its
 * changes, and while it lives RUN/sessions/ID. Its supervisor holds a POSIX lock, which no child
 * inherits and which ends with the process, so a live directory without one marks a crash. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

enum {
    SESSION_ID_SIZE = 13
}; /* 12 hex digits and a NUL */

/* A session that this process answers for. */
struct claim {
    char id[SESSION_ID_SIZE];
    int lock;
    int live; /* the two directories */
    int kept;
    char *live_path;
};

#define CLAIM_NONE ((struct claim){.lock = -1, .live = -1, .kept = -1})

/* Claims a new id. `name`, which may be NULL, must be well-formed and not a live session's. */
int store_create(const struct places *places, const char *name, struct claim *out,
                 struct error *err);
/* Claims each crashed session in turn and calls `recover`; where that succeeds, ends the claim
 * with store_finish(). Goes on past a failure, and returns the first. */
int store_each_crashed(const struct places *places,
                       int (*recover)(void *context, struct claim *claim, struct error *err),
                       void *context, struct error *err);
/* Removes the live state, in which nothing may be mounted any more, and the lasting directory
 * too if it is empty. */
int store_finish(const struct places *places, struct claim *claim, struct error *err);
/* Lets go without removing anything. */
void store_release(struct claim *claim);

/* Finds a session by its id, a unique prefix of it, or its name (the newest of that name). */
int store_find(const struct places *places, const char *session, char id[SESSION_ID_SIZE],
               struct error *err);
bool store_is_live(const struct places *places, const char *id);
/* Open a session's directories; each returns the descriptor. */
int store_open_kept(const struct places *places, const char *id, struct error *err);
int store_open_live(const struct places *places, const char *id, struct error *err);
