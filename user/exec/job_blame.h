/* Which command of a long session, and so which call, a decision belongs to. */
#pragma once

#include "exec/job.h"

/* For journal.call_of; `context` is a struct jobs. NULL where that cannot be told. */
const char *jobs_find_call(void *context, const struct event *event);
/* For journal.on_denial: gives a denial to its command, or to each running one where that cannot be
 * told. */
void jobs_hear_denial(void *context, const struct event *event);
