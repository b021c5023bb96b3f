/* Looks after what a session writes to the disk: has it synced within seconds, and says when it has
 * passed its limit or is filling the disk. No filesystem enforces a limit on a directory without
 * being set up for it, so this measures, and only while the session writes. */
#pragma once

#include "workspace/tracker_state.h"

struct meter {
    const struct tracker *tracker;
    const struct tracker_session *session;
    int writes; /* readable after a write; -1 between that and the next check, or if `blind` */
    bool blind; /* the kernel reports no writes */
    pid_t syncer;
    uint64_t check_at; /* on clock_boot(), or 0; as are the next two */
    uint64_t sync_at;
    uint64_t rest_until;
    uint64_t checked;  /* on the wall clock */
    uint64_t run_time; /* the session's CPU time at the last look */
};

void meter_open(struct meter *meter, const struct tracker *tracker,
                const struct tracker_session *session);
/* When meter_turn() has something to do, or 0. */
uint64_t meter_deadline(const struct meter *meter);
/* `ready` says that `writes` is readable, and `written` that a write was noticed in another way.
 * Returns an `enum tracker_exit`, or 0. */
int meter_turn(struct meter *meter, bool ready, bool written);
/* Whether the session's layers and its tmpfs have reached the limit. */
bool meter_is_spent(const struct tracker *tracker, const struct tracker_session *session);
/* The bytes of both; UINT64_MAX if they cannot be measured. */
uint64_t meter_measure(const struct tracker *tracker, int scratch);
