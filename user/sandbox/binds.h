/* The socket helper's half of a deferred bind; bpf/source_port.h says what that is for. No wall
 * depends on it: the session could make each of these calls itself. */
#pragma once

#include "sandbox/stopped.h"

/* Both return a result for stopped_answer(). */
int binds_bind(struct tracee *tracee, const struct stopped_call *call);
int binds_listen(const struct stopped_call *call);
