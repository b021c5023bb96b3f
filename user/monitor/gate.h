/* Guards the held session's credentials with fanotify, where the kernel has no BPF LSM: each open
 * waits for an answer. Whoever has the fanotify group can block opens of any file on the host, so
 * no supervisor gets it. protocol/secrets.h describes the operations. */
#pragma once

#include "monitor/operation.h"

/* Makes the group, or takes over that of a container's holder. Returns a descriptor for the
 * supervisor, which is readable while an open waits and is good for nothing else. */
int gate_open(struct error *err);
/* The fanotify group, or -1. The caller must not close it. */
int gate_group(void);
/* Guards the file at `fd`. From now on this process must not open it, or it waits for itself. */
int gate_guard(int fd, struct error *err);

int gate_next_open(const struct operation_call *call, struct error *err);
int gate_answer_open(const struct operation_call *call, struct error *err);
int gate_end(const struct operation_call *call, struct error *err);

/* For a keeper's own group, which walls its target's programs. */
int gate_mark_mounts(const struct operation_call *call, struct error *err);
int gate_mark_closes(const struct operation_call *call, struct error *err);
