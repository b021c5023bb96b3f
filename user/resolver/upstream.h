/* Questions to the name servers of the host or of a target. Each is built anew from a name and a
 * type, so nothing else of a session's query can travel with it. */
#pragma once

#include "base/loop.h"
#include "resolver/answer.h"
#include "resolver/view.h"

enum {
    UPSTREAM_MAX_QUESTIONS = 512
};

/* It may change `answer`, and must not call upstream_ask(). A failure is SERVFAIL. */
typedef void upstream_done(void *context, const char *name, uint16_t type, struct answer *answer);

struct upstream;

/* It lasts as long as the process. */
struct upstream *upstream_new(const struct view *view, struct loop *loop, upstream_done *done,
                              void *context);
/* `done` is called once, perhaps before this returns, however often the question is asked
 * meanwhile. The name is plain. */
void upstream_ask(struct upstream *upstream, const char *name, uint16_t type);
