/* The processes that the monitor starts on request, because they need ids that the asker cannot
 * take, or must not inherit its seccomp filter.
 *
 * OP_START_HELPER        a uint32_t, enum helper_kind; descriptors: as listed there
 *                        -> a lifeline
 * OP_START_COMMAND       struct command_request, and for root a uint32_t for each group; texts:
 *                        the arguments, and then the variables; descriptors: stdin and stdout
 *                        -> a lifeline
 * OP_CHECK_SIGNATURE     a uint32_t, enum keygen_check; text: the principal or ""; descriptors: as
 *                        enum keygen_fd
 *                        -> a lifeline
 *
 * A lifeline is a socket. When the asker shuts it or ends, the monitor kills the process and its
 * group. When the process ends, the monitor sends an int: its wait status. A negative errno comes
 * before that if the program could not be started.
 */
#pragma once

#include "base/request.h"

enum helper_kind {
    HELPER_RESOLVER, /* descriptors from 2 up: stderr, and its channel */
    HELPER_BROKER,   /* from 2 up: stderr, and enum message_descriptor */
    HELPER_ISSUER,   /* stdin and stdout */
    HELPER_PROXY,    /* from 2 up: stderr, and enum tunnel_descriptor */
    HELPER_KINDS,
};

enum {
    HELPER_FD = 3 /* the first after stderr */
};

struct command_request {
    uint32_t arguments;
    uint32_t umask;
    uint32_t served; /* apply process_disown(); a member's command always gets that */
    /* Only root may name another user than itself. */
    uint32_t uid;
    uint32_t gid;
};

/* Starts a helper with copies of `fds`, of which a negative one is left out. Returns its lifeline,
 * which helper_wait() or helper_stop() closes. */
int helper_start(enum helper_kind kind, const int *fds, size_t count, struct error *err);
/* Waits for the process's end. Returns its wait status, or the negative errno that kept it from
 * starting. Closes `*lifeline`, and returns 0 if that was closed already. */
int helper_wait(int *lifeline);
/* The same, but kills the process first if it still runs. */
int helper_stop(int *lifeline);
/* Describes a result of helper_wait() or helper_stop(). The text is static. */
const char *helper_describe_end(int status);

/* The first step of a helper's own program. It names the process, keeps it untraceable, has it die
 * with the monitor, and points stderr, which only the dynamic loader needed, at /dev/null. -EPERM
 * if the monitor did not start the process. */
int helper_settle(const char *name);
/* Locks this process's memory, if RLIMIT_MEMLOCK is unlimited. Under a limit, locking would make
 * allocations fail. */
void helper_keep_out_of_swap(void);
