/*
 * The program wall of a target on a kernel that runs neither LSM nor tracing programs. Each open
 * for an exec waits, by fanotify, until the keeper has judged it. The keeper has the fanotify
 * group, but its seccomp filter lets it add no mark: the monitor does that.
 */
#pragma once

#include "attach/exec_rules.h"
#include "kernel/cgroup.h"
#include "walls/walls.h"

struct exec_gate;

/* For root. `live` is the real live directory. Takes `rules`, whose numbers are places in the
 * walls' resolution. Free `*out` whatever this returns. */
int exec_gate_open(struct walls *walls, int live, const struct cgroup_group *group,
                   struct exec_rules *rules, struct exec_gate **out, struct error *err);
/* For root, before it records the resumption: takes over what a dead keeper left. `*fell` says
 * whether nothing held the wall meanwhile. */
int exec_gate_resume(struct walls *walls, int live, const struct cgroup_group *group,
                     struct exec_gate **out, bool *fell, struct error *err);
const struct exec_rules *exec_gate_rules(const struct exec_gate *gate);
/* Takes the wall down, and frees the gate. `*gate` may be NULL. */
void exec_gate_end(struct exec_gate **gate);
/* For root: the same for a session without a keeper. */
void exec_gate_clear(int live);
/* Leaves the wall standing. */
void exec_gate_freep(struct exec_gate **gate);

/* Whether the policy forbids any program. */
bool policy_limits_programs(const struct policy *policy);
/* The same, and it is not in audit mode. */
bool exec_gate_enforces(const struct policy *policy);
