/* A session's ring of decisions, and its counts of repeats and losses. Each session has its own, so
 * that a noisy one cannot drown another. */
#pragma once

#include "kernel/kernel.h"

#include <stdint.h>

/* Returns the ring's descriptor; -E2BIG if SESSIONS_MAX sessions are live. `running` says
 * that the session has processes already, which must see the ring when this returns. */
int ring_create(const struct kernel *kernel, uint32_t session, bool running, struct error *err);
/* Returns the ring's descriptor; -ENOENT if the session has none. */
int ring_find(const struct kernel *kernel, uint32_t session);

/* Returns how many repeats the kernel counted for the decision with that slot. The next repeat is
 * written to the ring as a new decision. */
int ring_collect(const struct kernel *kernel, uint32_t session, uint32_t slot);
/* How many decisions did not fit in the ring since any process last called this. */
uint64_t ring_take_lost(const struct kernel *kernel, uint32_t session);
void ring_add_lost(const struct kernel *kernel, uint32_t session, uint64_t count);
int ring_forget(const struct kernel *kernel, uint32_t session);
