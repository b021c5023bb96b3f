/* Keeps the workspace's tracker running, and ends the session when the tracker reports a full disk
 * or a disk limit. */
#pragma once

#include "run/limits.h"
#include "workspace/workspace.h"

struct tracking {
    struct tracker tracker; /* workspace_prepare() fills it in */
    /* By how many bytes the workspace may pass limits.disk; shared with the tracker. NULL if
     * passing it ends the session. */
    _Atomic uint64_t *grace;

    /* The rest is this module's own. */
    const struct limit_watch *limits;
    struct timer start;
    struct watch end;
    void (*on_overrun)(void *context);
    void *context;
    unsigned failures;
    bool disk_full; /* the session was ended for a full disk */
};

void tracking_init(struct tracking *tracking, const struct limit_watch *limits);
/* If the policy's own limits.disk holds for a workspace, has `on_overrun` called when that is
 * passed, in place of ending the session, and sets `grace`. */
int tracking_allow_overruns(struct tracking *tracking, void (*on_overrun)(void *context),
                            void *context, struct error *err);
/* The bytes that count against limits.disk; UINT64_MAX if they cannot be measured. */
uint64_t tracking_measure(const struct tracking *tracking);
/* Schedules the tracker's start. Call it once the command runs. */
void tracking_begin(struct tracking *tracking);
/* Call it once the command has ended. It records a disk limit that was passed in the last moments.
 * If a full disk ended the session, it adds that to the result's errors, and returns true. */
bool tracking_explain(struct tracking *tracking);
/* Completes the session's changes. */
int tracking_finish(struct tracking *tracking, struct error *err);
void tracking_free(struct tracking *tracking);
