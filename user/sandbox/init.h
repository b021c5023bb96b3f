#pragma once

#include "sandbox/spec.h"

#include <sched.h>

/* Its mount namespace comes later, since the host gets mounts for it until the spec is sent. */
#define INIT_NAMESPACES (CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS)

/* fork() into new `namespaces`, as a child of this process's parent. */
pid_t init_fork(uint64_t namespaces, int *pidfd);
/* The life of a session's PID 1. Returns its exit status. */
int init_run(const struct sandbox_spec *spec, int channel, int helper);
