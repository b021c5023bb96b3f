/* Chooses what enforces a target's program rules and closes its other sockets. */
#pragma once

#include "kernel/kernel.h"

enum target_engine {
    TARGET_ENGINE_NONE,     /* only in what an earlier release stored */
    TARGET_ENGINE_FANOTIFY, /* the keeper judges each exec: see exec_gate.h */
    TARGET_ENGINE_TRACING,  /* the LSM programs, as tracing programs */
    TARGET_ENGINE_LSM,
};

#define TARGET_ENGINE_REMEDY                                                                       \
    "boot a kernel with CONFIG_BPF_LSM=y, and add `bpf` to lsm= on its command line"

/* Returns the best that this kernel runs, or a negative errno. Its guard is then open in `kernel`,
 * if it has one. */
int target_engine_choose(struct kernel *kernel, struct error *err);
/* The same, for a caller that has no use for the kernel's maps. */
int target_engine_find(struct error *err);
/* As the record spells it. */
const char *target_engine_name(enum target_engine engine);
/* Whether BPF programs judge the target's execs and sockets. */
bool target_engine_has_guard(enum target_engine engine);
