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

/* Where the two processes go, and what init holds there. Negative descriptors are skipped. */
struct sandbox_host {
    const struct cgroup_group *group;
    const int *join; /* v1 `tasks` files */
    size_t join_count;
    const int *hold; /* what must stay open for as long as the session has a process */
    size_t hold_count;
};

/* Opens cordon-init, unless it is open, and returns the descriptor, which must stay open. A process
 * that has called this starts the cordon-init of its own version after an upgrade too. */
int sandbox_open_program(struct error *err);
/* Starts init and the socket helper. Init builds the root, and runs nothing of the session's before
 * SANDBOX_GO. `out` starts as SANDBOX_NONE, and needs sandbox_close() after a failure too. */
int sandbox_begin(const struct sandbox_spec *spec, const struct sandbox_host *host,
                  struct sandbox *out, struct error *err);
/* Waits until the root is built. */
int sandbox_await(struct sandbox *sandbox, struct error *err);
int sandbox_tell(const struct sandbox *sandbox, enum sandbox_news_kind kind, int value);
/* -EPIPE once init is gone. */
int sandbox_hear(const struct sandbox *sandbox, struct sandbox_news *news);
/* Opens a path of the session as O_PATH, and follows no link. Returns the descriptor. */
int sandbox_open(const struct sandbox *sandbox, const char *path);
/* The same for a path whose links lie in the system's directories, and are followed. */
int sandbox_open_system(const struct sandbox *sandbox, const char *path);
/* Reaps init and the socket helper, which must be dead or dying. */
void sandbox_close(struct sandbox *sandbox);
