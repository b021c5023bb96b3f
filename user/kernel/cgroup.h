/* A session's group in the v2 hierarchy, which the walls hang on. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define CGROUP_PARENT "cordon"

struct cgroup_group {
    int parent;
    int fd;
    uint64_t id;
    char path[PATH_MAX]; /* in the hierarchy */
};

#define CGROUP_GROUP_NONE ((struct cgroup_group){.parent = -1, .fd = -1})

/* Makes CGROUP_PARENT/`name`; -EEXIST if it exists. Close `out` with cgroup_group_close(), here and
 * below. */
int cgroup_group_create(const char *name, struct cgroup_group *out, struct error *err);
/* Makes the group and those above it, unless they exist. */
int cgroup_group_make_path(const char *name, struct error *err);
/* The name by which it was created or found. */
const char *cgroup_group_name(const struct cgroup_group *group);
/* Makes a child group, which cgroup_group_remove() removes along with `group`. */
int cgroup_group_create_below(const struct cgroup_group *group, const char *name,
                              struct cgroup_group *out);
/* Opens CGROUP_PARENT/`name`. -ENOENT if there is none. */
int cgroup_group_find(const char *name, struct cgroup_group *out, struct error *err);
/* A group that cordon did not make, by its path in the hierarchy. -ENOENT if there is none. */
int cgroup_group_open(const char *path, struct cgroup_group *out, struct error *err);
/* The path of the process's group. */
int cgroup_path_of(pid_t pid, char out[PATH_MAX]);
/* Appends a pid_t for each process in the group, or below it. */
int cgroup_group_processes(const struct cgroup_group *group, struct buffer *pids);
/* Appends a uint64_t for the group, and for each below it. */
int cgroup_group_ids(const struct cgroup_group *group, struct buffer *ids);
/* Opens cgroup.events, which gives EPOLLPRI when it changes. Returns the descriptor. */
int cgroup_group_watch(const struct cgroup_group *group);
/* Reads that descriptor: whether a process is left. A removed group has none. */
bool cgroup_is_populated(int watch);
/* Whether the group has used a processor since the call that set `*microseconds`, which it updates.
 * True if that cannot be read. */
bool cgroup_group_has_run(const struct cgroup_group *group, uint64_t *microseconds);
/* The number under which the BPF maps know the session. */
uint32_t cgroup_group_session(const struct cgroup_group *group);
/* fork() into the group and into the new namespaces named by `flags`, so that the child never
 * runs outside. The child sends no SIGCHLD: wait for it by `pidfd`, with __WALL. */
pid_t cgroup_group_fork(const struct cgroup_group *group, uint64_t flags, int *pidfd);
/* Whether the process is in the group, or below it. */
bool cgroup_group_has(const struct cgroup_group *group, pid_t pid);
/* Stops every process, in a way that none can see or undo, and waits until the last has stopped.
 * -EBUSY if one is stuck in the kernel; the group is then thawed again. */
int cgroup_group_freeze(const struct cgroup_group *group);
void cgroup_group_thaw(const struct cgroup_group *group);
/* After a write to cgroup.freeze: waits on a descriptor from cgroup_group_watch() until the last
 * process has stopped. -EBUSY if one is stuck in the kernel. */
int cgroup_await_frozen(int watch);
/* Kills every process, and waits until the last is gone; -EBUSY if one does not die. The kernel
 * announces an empty group at most every 10 ms. To shorten the wait, pass as `last` a pidfd of the
 * process that will end last, or else -1. */
int cgroup_group_empty(const struct cgroup_group *group, int last, struct error *err);
/* Removes the group, and with it the programs attached to it. Closes `group` on success. */
int cgroup_group_remove(struct cgroup_group *group, struct error *err);
void cgroup_group_close(struct cgroup_group *group);
