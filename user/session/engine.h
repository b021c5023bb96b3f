/* Which engine holds the program wall. It is chosen by trying. */
#pragma once

#include "kernel/kernel.h"
#include "sandbox/sandbox.h"
#include "session/session.h"

const char *engine_name(enum engine engine);
/* `group` is empty, and may be used for a trial. */
int engine_choose(enum engine_choice choice, struct kernel *kernel,
                  const struct cgroup_group *group, enum engine *out, struct error *err);
