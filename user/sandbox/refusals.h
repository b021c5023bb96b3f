/* The mounts refuse some calls in silence: a test whether a file may be started, the mapping of a
 * library, and a write to a held file. Where a policy makes that possible, seccomp stops such
 * calls, and the socket helper looks at them so that the refusal gets a line and a record. */
#pragma once

#include "sandbox/watcher.h"

/* The enum filter_option bits that this spec needs. Call it in the session's root. */
unsigned refusals_filter_options(const struct sandbox_spec *spec);
/* Returns a result for stopped_answer(). If there is something to report and the watcher is not
 * ready, that is WATCHER_BUSY: ask again later. */
int refusals_judge(struct watcher *watcher, const struct stopped_call *call);
