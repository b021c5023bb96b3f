/* Chooses the engine that enforces program rules, by trying what the kernel accepts. */
#pragma once

#include "kernel/kernel.h"
#include "protocol/session.h"
#include "sandbox/sandbox.h"

/* `group` is empty, and may be used for a trial. */
int engine_choose(enum engine_choice choice, struct kernel *kernel,
                  const struct cgroup_group *group, enum engine *out, struct error *err);
/*
 * Call it after engine_choose(), with the same `group`. If `out` is UNIX_WALL_NONE it still returns
 * 0, and `err` says what the kernel lacks. `retry` is as for kernel_open_guard().
 */
int engine_choose_unix_wall(enum engine engine, struct kernel *kernel,
                            const struct cgroup_group *group, bool retry, enum unix_wall *out,
                            struct error *err);
