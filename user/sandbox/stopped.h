/* A system call that the session's filter has stopped, and that waits for the socket helper. */
#pragma once

#include "sandbox/tracee.h"

#include <limits.h>
#include <sys/ioctl.h>

/* In place of a result: the kernel is to run the call as it stands. */
enum {
    CALL_PROCEED = INT_MIN
};

struct stopped_call {
    int listener;
    struct seccomp_notif notice;
    struct tracee_loan loan; /* of the command that the caller descends from */
};

/* While the call waits, its pid has not gone to another process. So ask this after looking at that
 * process, and before acting on what was seen. */
bool stopped_is_waiting(const struct stopped_call *call);
/* Gives the caller a copy of `fd`. Returns its number there. */
int stopped_give(const struct stopped_call *call, int fd, bool close_on_exec);
/* `result` is the call's return value, a negative errno, or CALL_PROCEED. */
void stopped_answer(const struct stopped_call *call, int result);
