/*
 * Stops a restarted target until its walls stand. Its first process is made some time before it
 * starts the workload, since a runtime or systemd has to set it up. If it is found in that time it
 * is traced, and stopped as its exec completes, before the workload's first instruction. Otherwise
 * all of the target is stopped where it is.
 *
 * The stop is SIGSTOP's. An engine that is still starting a container fails if it finds it frozen.
 */
#pragma once

#include "kernel/cgroup.h"

struct pause_target {
    const struct cgroup_group *group;
    bool own_pids;    /* only a process in another pid namespace is the workload's */
    bool passes_root; /* a process of root's is not the workload's, as with ExecStartPre=+ */
};

struct pause {
    pid_t pid;    /* the workload's oldest process */
    uint64_t gap; /* at most this long it has run; 0 if it has not run at all */
};

/* -EAGAIN if the group has no process of the workload yet. It blocks for as long as a container
 * that was created is not started. */
int pause_catch(const struct pause_target *target, struct pause *out);
/* Lets every process of the group go on. */
void pause_release(const struct cgroup_group *group);
