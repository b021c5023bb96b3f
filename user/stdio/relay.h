/* The command's stdio. It gets pipes and a pty of its own, and never a descriptor of the host:
 * a socket made outside is outside the network wall, a directory leads out of the root, and
 * through /proc/self/fd a file or a pipe given for reading can be opened for writing. */
#pragma once

#include "stdio/pump.h"
#include "stdio/terminal.h"

#include <sys/signalfd.h>

struct relay {
    int inner[3]; /* the command's ends, or SANDBOX_TERMINAL */
    int outer[3]; /* the caller's */
    struct pump pumps[3];
    struct pump *messages; /* carries stderr; NULL if the terminal does */
    struct terminal terminal;
    const struct remote *remote; /* or NULL */
};

void relay_init(struct relay *relay);
int relay_open(struct relay *relay, const struct request *request, struct loop *loop,
               struct error *err);
/* Call it once the sandbox has the `inner` descriptors. Takes `master`, which is -1 without a
 * terminal. `clipboard` is the policy's terminal.clipboard. */
int relay_start(struct relay *relay, struct loop *loop, int master, bool clipboard,
                struct error *err);
/* Puts cordon's own lines on the caller's stderr. */
void relay_say(struct relay *relay, const char *lines);
/* Blocks the signals that are passed on to a command, and those that stdio can raise. Returns a
 * signalfd for the former. SIGTSTP is among them only if `stops`. */
int relay_take_signals(bool stops);
/* Whether the signal is for the whole job, as a terminal's are. One from kill() is for one
 * process. */
bool relay_is_for_job(const struct relay *relay, const struct signalfd_siginfo *info);
/* Narrows a signalfd to SIGINT, SIGTERM and SIGHUP, so that it can be relay_finish()'s `interrupt`.
 * The last output then waits for a slow reader until one of those arrives. */
void relay_heed_only_endings(int signals);
/* Once the session has no process: delivers the last output, and gives back unread input. */
int relay_finish(struct relay *relay, int interrupt, struct error *err);
void relay_close(struct relay *relay);

/* Returns a new descriptor for the same file, with no more rights than `fd`, for use in a flow. A
 * pipe or a terminal is reopened with O_NONBLOCK where that is possible. */
int relay_own_copy(int fd);
bool relay_is_same_file(int a, int b);
