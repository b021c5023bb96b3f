/* The part of a long session's init that starts commands on the supervisor's orders. */
#pragma once

#include "sandbox/command.h"

struct launched {
    pid_t pid; /* 0 in a free row */
    int channel;
};

struct launcher {
    const struct command *model; /* what every command shares */
    struct launched *running;
    size_t count;
};

/* Carries out one order. Returns false once the supervisor is gone. */
bool launcher_obey(struct launcher *launcher, int channel);
/* Tells the end of a command, if `pid` was one. */
void launcher_reaped(struct launcher *launcher, pid_t pid, int status);
