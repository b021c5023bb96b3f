/* What a limit does to the commands of a long session. They share the session's limits, so the
 * kernel does not say which of them met one. */
#pragma once

#include "exec/job.h"

/* Tells every running command that the session has met `limit`, or else the next one. */
void jobs_tell_limit(struct jobs *jobs, enum ending limit, const char *sentence);
/* Tells only the command whose end is being checked, if there is one. */
void jobs_tell_finishing(struct jobs *jobs, enum ending limit, const char *sentence);

/* Kills the job with the most processes and threads, if all together have at least `crowd`.
 * Those that are being killed already do not count. */
void jobs_kill_largest(struct jobs *jobs, uint64_t crowd);
/* Notes which jobs use a processor. Call it about twice a second, for jobs_kill_active(). */
void jobs_note_active(struct jobs *jobs);
/* Kills each job that has used a processor in the last second. */
void jobs_kill_active(struct jobs *jobs);
