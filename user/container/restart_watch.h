/*
 * cordon-rewall: one process for each attachment, which sleeps until the target's cgroup has
 * processes and no walls. It then pauses the target, and runs cordon in the mode LAUNCH_REWALL. So
 * it stays root, but reads nothing that the target wrote, and after an upgrade the new release
 * raises the walls.
 */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

/* The operand of LAUNCH_REWALL: the attachment's id, the paused workload's first process, and the
 * gap in milliseconds. With a process of 0, it asks only whether the container was removed. */
#define RESTART_OPERAND "%s %d %llu"

/* Starts the watcher of an attachment, unless it has one. */
int restart_watch_start(const struct places *places, const char *id, struct error *err);
/* The watcher itself, in the mode LAUNCH_WATCH. It returns once the attachment is gone. */
int restart_watch_run(const struct places *places, const char *id, struct error *err);
