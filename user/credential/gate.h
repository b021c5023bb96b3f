/* Guards files with fanotify, where the kernel has no BPF LSM: each open waits for an answer. */
#pragma once

#include "base/error.h"

#include <sys/types.h>

/* Returns the group's descriptor, which is readable while an open waits. */
int gate_open(struct error *err);
/* Guards the file at `fd`. From now on this process must not open it, or it waits for itself. */
int gate_guard(int gate, int fd, struct error *err);
/* Answers the next open that waits. `judge` returns 1 to allow it; 0 or an error refuses it. */
int gate_answer(int gate, int (*judge)(void *context, ino_t inode, pid_t pid, struct error *err),
                void *context, struct error *err);
