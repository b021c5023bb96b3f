/* The rules that a session has now, or had at its end: its policy, and the changes on its record.
 */
#pragma once

#include "policy/policy.h"

#include <limits.h>

/* `operand` names a session, with or without "session:". `workspace` gets its workspace, or "".
 * -ESRCH if there is no such session. Free `*out` after a failure too. */
int session_policy_load(const struct request *request, const char *operand, struct policy **out,
                        char workspace[PATH_MAX], struct error *err);
