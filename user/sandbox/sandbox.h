/* The place where the command runs: namespaces, a root of its own, an init and the command.
 *
 *   monitor --- init (PID 1, root with few capabilities, outside the user namespace)
 *      |         '-- the command (in the user namespace, under seccomp and the engine)
 *      '------- the socket helper (in the cgroup, and in none of the namespaces)
 *
 * Both are the program cordon-init, so they have nothing of the monitor's memory.
 *
 * The kernel ends a PID namespace with its init. Init ends when the helper does, or when its
 * channel closes, which the supervisor holds once the command runs. The helper ends with init.
 */
#pragma once

#include "kernel/cgroup.h"
#include "sandbox/channel.h"
#include "sandbox/spec.h"

struct sandbox {
    const struct caller *served; /* as in the spec */
    pid_t pid;
    int pidfd;
    int channel;
    int root;
    int master; /* or -1 */
    int helper; /* a pidfd of the socket helper */
    int execs;  /* from it, for exec_reports_open() */
};

#define SANDBOX_NONE ((struct sandbox){NULL, -1, -1, -1, -1, -1, -1, -1})

/* Opens cordon-init, unless it is open, and returns the descriptor, which must stay open. A process
 * that has called this starts the cordon-init of its own version after an upgrade too. */
int sandbox_open_program(struct error *err);
/* Starts the socket helper in `group`, and in the v1 groups whose `tasks` files are in `join`. It
 * starts init beside itself, and both then wait for sandbox_begin(). `out` starts as SANDBOX_NONE,
 * and needs sandbox_close() after a failure too. Negative descriptors are skipped, here and below.
 */
int sandbox_launch(const struct cgroup_group *group, const int *join, size_t join_count,
                   struct sandbox *out, struct error *err);
/* Has init build the root. It runs nothing of the session's before SANDBOX_GO, and keeps `hold`
 * open for as long as the session has a process. */
int sandbox_begin(const struct sandbox_spec *spec, const int *hold, size_t hold_count,
                  struct sandbox *sandbox, struct error *err);
/* Waits until the root is built. */
int sandbox_await(struct sandbox *sandbox, struct error *err);
int sandbox_tell(const struct sandbox *sandbox, enum sandbox_news_kind kind, int value);
/* Opens a path of the session as O_PATH, and follows no link. Returns the descriptor. */
int sandbox_open(const struct sandbox *sandbox, const char *path);
/* The same for a path whose links lie in the system's directories, and are followed. */
int sandbox_open_system(const struct sandbox *sandbox, const char *path);
/* Reaps init and the socket helper, which must be dead or dying. */
void sandbox_close(struct sandbox *sandbox);
