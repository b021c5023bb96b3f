/* The program wall of a target. The kernel knows a rule by its place in the policy, so a resumed
 * keeper can name it without another look into a root that the workload has had time to change. */
#pragma once

#include "attach/exec_rules.h"
#include "attach/options.h"
#include "kernel/guard.h"
#include "walls/journal.h"

struct target_programs {
    const struct request *request;
    const struct policy *policy;
    const struct target *target;
    const struct site *site;
    const struct kernel *kernel;
    const struct cgroup_group *group;
};

/* Finds the policy's programs and sockets in the site, declares them and publishes the guard. It
 * needs an engine with one. `out` is for the journal, and is to be freed whatever this returns. */
int target_programs_raise(const struct target_programs *wall, struct resolution *out,
                          struct strings *notes, struct error *err);
/* For the fanotify engine: puts the programs in `rules` instead. */
int target_programs_list(const struct target_programs *wall, struct resolution *out,
                         struct exec_rules *rules, struct strings *notes, struct error *err);
/* Under a raised wall: records and notes each running program that could not be started now.
 * `rules` is NULL where a guard has them. */
int target_programs_report(const struct target_programs *wall, const struct exec_rules *rules,
                           struct journal *journal, struct strings *notes, struct error *err);
/*
 * Rebuilds the numbered rules in `out` for a resumed keeper, whose policy has the same rules in the
 * same order. Call resolution_free() even after a failure.
 */
int target_programs_recall(const struct policy *policy, struct resolution *out, struct error *err);
