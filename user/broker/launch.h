/* The start and the end of the broker's process. */
#pragma once

#include "base/buffer.h"
#include "broker/message.h"
#include "broker/plan.h"

struct launch {
    int lifeline; /* -1 once the process has ended */
    int reports;
    int keys;
    int ends[2]; /* the process's ends of those two, until it starts */
    int proxy;   /* as for MESSAGE_PROXY, likewise */
};

#define LAUNCH_NONE ((struct launch){-1, -1, -1, {-1, -1}, -1})

/* Makes the sockets, so that keys can be sent ahead. `launch` needs launch_close() after a failure
 * of either of these too. */
int launch_open(struct launch *launch, struct error *err);
/* Returns once the process serves. `roots` is as for MESSAGE_ROOTS. */
int launch_start(struct launch *launch, const struct plan *plan, const struct buffer *roots,
                 int listener, struct error *err);
/* Kills it if need be, and says what ended it. What it had sent stays readable. */
const char *launch_stop(struct launch *launch);
void launch_close(struct launch *launch);
