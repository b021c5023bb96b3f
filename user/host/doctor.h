/* What this host can enforce, found by trying each thing in a session of its own. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"
#include "protocol/session.h"

enum trial_result {
    TRIAL_WORKS,
    TRIAL_LIMITED, /* sessions run; something is weaker or missing */
    TRIAL_FAILS,   /* no session can run */
};

typedef void (*trial_report)(void *context, const char *subject, enum trial_result result,
                             const char *text);

/* Calls `report` for each trial. Returns how many failed, or a negative errno if none could be
 * made. */
int trial_run(const struct request *request, trial_report report, void *context, struct error *err);

/* doctor_proxy.c: tries the proxy of config.yaml, which takes a line to the monitor. Without a
 * proxy, it looks for signs that the host needs one. Returns whether a trial failed. */
bool doctor_try_proxy(const struct request *request, trial_report report, void *context);
