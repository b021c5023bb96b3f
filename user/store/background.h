/* A process that outlives the command that starts it. It has a session and a cgroup of its own and
 * none of its starter's descriptors, so that nobody waits on it, and stopping the starter's service
 * does not end it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "store/store.h"

enum {
    BACKGROUND_KEPT = 4
};

/* The new process's connection to its starter. */
struct background {
    int channel; /* -1 once it has reported */
};

/* Calls `run` in a new process, which ends when that returns. Waits for its background_report(),
 * and returns the `rc` of that, with `id`, `notes` and `err` filled in; -ECHILD if the process died
 * first. If the starter works for a member, the process counts towards that member's share. */
int background_start(void (*run)(void *context, struct background *background), void *context,
                     char id[SESSION_ID_SIZE], struct strings *notes, struct error *err);
/* The same, and the process keeps these descriptors; negative ones are skipped. It keeps the line
 * to the monitor only if that is keep[0]. */
int background_start_keeping(const int keep[BACKGROUND_KEPT],
                             void (*run)(void *context, struct background *background),
                             void *context, char id[SESSION_ID_SIZE], struct strings *notes,
                             struct error *err);
/* Root goes on in a child in cordon's own cgroup, so that what it starts later outlives the
 * caller's service even if it has given up root by then. The parent exits as the child does, and
 * the child must call background_follow_parent() after a change of ids. Does nothing unless root
 * calls it. */
int background_step_aside(struct error *err);
void background_follow_parent(void);
/* Lets the starter go on. Only the first report counts. `err` is read if `rc` is a failure. */
void background_report(struct background *background, int rc, const char id[SESSION_ID_SIZE],
                       const struct strings *notes, const struct error *err);
