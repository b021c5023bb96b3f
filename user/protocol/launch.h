/* How cordon and cordon-monitor start each other. The arguments are a mode, the four places, and
 * one operand. What else the program needs is on the descriptors from LAUNCH_FD up. */
#pragma once

#include "base/request.h"

#define MONITOR_PROGRAM "cordon-monitor"

/* Modes of cordon-monitor. */
#define LAUNCH_LISTEN  "--listen"  /* the service: the operand is its group's id */
#define LAUNCH_SESSION "--session" /* for one supervisor that root started */
#define LAUNCH_CLEAR   "--clear"   /* recovers the crashed sessions of the operand, a uid */
#define LAUNCH_SWEEP   "--sweep"   /* the same in the background, unless one is running */
#define LAUNCH_FORWARD "--forward" /* starts the forwarder */
/* Modes of cordon. */
#define LAUNCH_WORKER     "--worker"  /* runs a member's verb: the operand is the client's pid */
#define LAUNCH_RECOVER    "--recover" /* completes what the crashed session in the operand left */
#define LAUNCH_INDEX_KEYS "--index-keys"    /* as root: see credential/key_index.h */
#define LAUNCH_RESUME     "--resume-target" /* as root: the same for a container's session */
#define LAUNCH_WATCH      "--watch-target"  /* as root: see container/restart_watch.h */
#define LAUNCH_REWALL     "--rewall-target" /* likewise */

/* A variable: the supervisor's id, and the caller's uid and gid. See launch_supervise(). */
#define LAUNCH_IDS "CORDON_SUPERVISOR_IDS"

enum launch_fd {
    LAUNCH_FD = 3, /* the listening socket, the line to the monitor, or where notes go */
    /* of a worker */
    LAUNCH_CLIENT,
    LAUNCH_CLIENT_PIDFD,
    LAUNCH_CLIENT_ROOT,
    LAUNCH_REQUEST,
    LAUNCH_FD_END,
};

enum {
    LAUNCH_ARGUMENTS = 7
};

/* What a recovery has to say goes down a pipe, as texts that each begin with one of these. */
enum launch_report {
    LAUNCH_NOTE = 'n',
    LAUNCH_FAILURE = 'f',
};

void launch_report(int fd, enum launch_report kind, const char *text);

/* caller_supervise() for a process whose next act is launch_exec(). Before Linux 6.17, an exec
 * under no_new_privs resets the effective ids to the real ones. A process that has inherited that
 * flag therefore takes only the groups, and leaves the ids to the program, in LAUNCH_IDS. */
int launch_supervise(const struct caller *caller, uid_t id, struct error *err);

/* Replaces this process with `program`, an open executable. The program gets `fds` from LAUNCH_FD
 * up, and none of this process's variables. `operand` may be NULL. Returns only on failure. */
int launch_exec(int program, const char *name, const struct places *places, const char *mode,
                const char *operand, const int *fds, size_t count);
/* Starts cordon-monitor in a process session of its own, with `fd` as its LAUNCH_FD. The caller
 * keeps `fd`. Returns the child's pid. */
pid_t launch_monitor(const struct places *places, const char *mode, const char *operand, int fd,
                     struct error *err);
/* Reads the arguments that launch_exec() passes. `places` and `operand` then point into `argv`.
 * False if their number is wrong. */
bool launch_read(int argc, char **argv, struct places *places, const char **operand);
