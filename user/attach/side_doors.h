/* What the fanotify engine closes beside the exec gate: packet sockets, and programs in memory.
 * Both need root, and outlast the keeper. */
#pragma once

#include "base/site.h"
#include "kernel/cgroup.h"
#include "policy/policy.h"
#include "walls/target.h"

/* The session must have its ring. */
int side_doors_close(const struct policy *policy, const struct target *target,
                     const struct site *site, const struct cgroup_group *group, struct error *err);
/* Undoes as much of that as is there. `pid` is the target's. */
void side_doors_reopen(const struct site *site, const struct cgroup_group *group, pid_t pid);
