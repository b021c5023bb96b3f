/* A session's own ring of decisions, so that a noisy session cannot drown another. */
#pragma once

#include "kernel/kernel.h"

#include <cordon/decision.h>
#include <stdint.h>

enum {
    RING_BATCH = 512
};

/* `decision` is the first of `count` that were alike. `text` is NULL for one without. A negative
 * result ends the drain with it, and the rest of the batch counts as lost. */
typedef int (*ring_reader)(void *context, const struct decision *decision, const char *text,
                           uint64_t count);

struct ring;

int ring_create(const struct kernel *kernel, uint32_t session, struct ring **out,
                struct error *err);
/* The ring that a dead supervisor left; -ENOENT if there is none. */
int ring_find(const struct kernel *kernel, uint32_t session, struct ring **out, struct error *err);
int ring_fd(const struct ring *ring);
/* Reads at most RING_BATCH, so that a flood cannot hold the caller. Returns how many. */
int ring_drain(struct ring *ring, ring_reader reader, void *context, struct error *err);
/* Whether a denial waits, or so much else that it should be read now. */
bool ring_is_urgent(const struct ring *ring);
/* How many decisions have not fitted since the last call, by any process. */
uint64_t ring_take_lost(struct ring *ring);
void ring_freep(struct ring **ring);
int ring_forget(const struct kernel *kernel, uint32_t session);
