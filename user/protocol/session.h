/* The operations on a session's life, and the supervisor's way to claim one. A "target" is a
 * container or a service that cordon puts walls round but did not start.
 *
 * OP_LIMIT_USERS         struct user_limits. A worker sends it before it reads its caller's
 *                        request.
 * OP_CLAIM               a uint32_t, whether the session has a name; texts: the name, the policy's
 *                        digest, and an id that root chose or ""
 *                        -> as OP_DESCRIBE
 * OP_ADOPT               texts: the id of a container's crashed session, and its policy's digest
 *                        -> as OP_DESCRIBE
 * OP_DESCRIBE            -> struct claim_reply; texts: the id, and the live directory's path;
 *                        descriptors: the lasting directory, and LIVE_OWN
 * OP_OPEN_GROUP          struct group_request
 *                        -> struct group_reply; texts: each quota's `field`; descriptors: enum
 *                        group_fd
 * OP_OPEN_TARGET         struct target_request; texts: the cgroup or "" if it is gone, and the
 *                        kernel_version() of its walls; descriptors: the site's root, mounts and
 *                        network
 *                        -> struct group_reply; descriptor: the cgroup
 * OP_LISTEN              a uint32_t, enum session_socket -> the listening socket
 * OP_COUNT_DISK          a uint32_t, whether to measure kept homes too. -EDQUOT past users.disk.
 * OP_GIVE_UP_ROOT        Hands the session's files to the supervisor's id. From then on the
 *                        monitor refuses whatever would run as root.
 *                        -> a uint32_t, that id
 * OP_POST_SENTRY         a uint64_t, when a container's next timed allow ends on clock_boot(), or
 *                        0
 * OP_MARK_MOUNTS         a uint64_t for each of a target's mounts, its id; texts: their paths;
 *                        descriptor: a fanotify group, which is to be asked about each exec there
 *                        -> an int32_t for each, 0 or a negative errno
 * OP_MARK_CLOSES         descriptors: that group, and a file whose closes it is to hear of
 * OP_SUMMON_FORWARDER    Makes sure that a forwarder will see every record that exists by now.
 * OP_INTERRUPT_JOB       Sends SIGINT to the process group of the `cordon` that started the
 *                        monitor.
 * OP_EMPTY               Removes the control socket, and kills every process, except in a target.
 *                        -> a uint64_t, how many forks users.processes refused during the session
 * OP_LOWER               Takes the walls off a target, and its credentials out.
 * OP_RELEASE             a uint32_t, whether all else is done. If not, the claim stays for a
 *                        recovery.
 * OP_DOCTOR              -> an int32_t for each enum host_trial, its result; texts: why each failed
 */
#pragma once

#include "base/buffer.h"
#include "base/request.h"
#include "protocol/claim.h"

/* In the live directory. */
#define LIVE_SCRATCH     "scratch"
#define LIVE_CONTROL     "control"
#define LIVE_COMMANDS    "commands"
#define LIVE_CREDENTIALS "credentials"
#define LIVE_OWN         "supervisor" /* the one place in it where the supervisor writes */
#define LIVE_CALLER      "caller"     /* whose ids a recovery takes */
#define LIVE_UNPRIVILEGED                                                                          \
    "unprivileged" /* root's supervisor gave up root, and so does a recovery */
/* A container's. */
#define LIVE_TARGET   "target.json"
#define LIVE_STANDING "standing"  /* its walls are whole, so a dead keeper is replaced */
#define LIVE_INJECTED "grafts.v1" /* lines of "DEVICE PATH", oldest first */
/* In the scratch. */
#define SCRATCH_WORKSPACE "workspace"

/* `users` of config.yaml, with defaults. */
struct user_limits {
    uint64_t disk;
    uint64_t memory;
    uint32_t sessions;
    uint32_t processes;
    char disk_text[32]; /* `disk` for a message */
};

struct claim_reply {
    struct user_limits users; /* all zeros for root */
    uint32_t supervisor;      /* the id for caller_supervise() */
    uint32_t unused;
};

enum engine_choice {
    ENGINE_CHOICE_BEST,
    ENGINE_CHOICE_BPF_LSM,
    ENGINE_CHOICE_LANDLOCK
};

struct group_request {
    uint64_t memory;
    uint32_t processes;
    uint32_t millicpus;
    uint32_t engine; /* enum engine_choice */
    uint32_t unused;
};

struct group_reply {
    uint32_t engine;   /* enum engine */
    uint32_t resolver; /* the session's own addresses, in network order */
    uint32_t broker;
    uint32_t own_v4;
    uint32_t own_v6;
};

enum group_fd {
    GROUP_DIRECTORY,
    GROUP_COUNTERS, /* and then GROUP_ALARM, for each enum quota_kind in turn */
    GROUP_ALARM,
    GROUP_FDS = 7
};

enum target_stage {
    TARGET_NEW,
    TARGET_RESUMED, /* its walls stand, and its keeper died */
    TARGET_LEFT,    /* likewise, and they are to come down */
};

struct target_request {
    uint64_t cgroup_id;
    uint32_t stage; /* enum target_stage */
    uint32_t lsm;
    uint32_t own_mounts;
    uint32_t own_network;
};

/* What OP_DOCTOR tries. Each gives 0 or a negative errno. */
enum host_trial {
    TRIAL_CGROUP,
    TRIAL_NETWORK,
    TRIAL_RESET,
    TRIAL_BPF_LSM,
    TRIAL_UNIX_WALL, /* or an enum unix_wall */
    TRIAL_PROCESS_LIMIT,
    TRIAL_OTHER_LIMITS,
    TRIAL_USER_NAMESPACE,
    TRIAL_OVERLAY,
    TRIAL_FANOTIFY,
    TRIAL_COUNT
};

enum {
    TRIAL_SKIPPED = -ECANCELED /* it needs what an earlier one did not find */
};

enum session_socket {
    SOCKET_CONTROL,
    SOCKET_COMMANDS,
};

/* Asks for OP_CLAIM, OP_ADOPT or OP_DESCRIBE. `out->live` is the supervisor's own directory, and
 * `out` holds no lock; free it with store_release(). `reply` may be NULL. */
int session_claim(const char *name, const char *digest, const char *id, struct claim *out,
                  struct claim_reply *reply, struct error *err);
int session_adopt(const char *id, const char *digest, struct claim *out, struct claim_reply *reply,
                  struct error *err);
int session_describe(struct claim *out, struct error *err);
/* OP_RELEASE, for a session with no walls of its own to take down. */
int session_release(struct error *err);

/* Recovers crashed sessions: ends their processes, completes their records, and keeps their
 * changes. It waits only for the caller's own sessions, and appends to `notes` only about those. */
int session_recover(const struct places *places, struct strings *notes, struct error *err);
/* Root calls this before it uses what a user's session left. It waits until the crashed sessions of
 * that user are recovered, and does nothing for a member. */
void session_await_recovery(const struct places *places, const char *id);
