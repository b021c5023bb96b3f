/* What the server of a long session and its jobs are given. */
#pragma once

#include "walls/walls.h"

struct exec_setup {
    struct walls *walls;
    int init;      /* init's channel; lent */
    int group;     /* the directory of the session's cgroup; lent */
    int tether;    /* a pipe whose hang-up ends the session, or -1; lent */
    uint64_t idle; /* limits.idle */
    bool limits_memory;
    int (*status_of)(const struct outcome *outcome); /* a command's exit code */
    /* Is called after each command, and tells the jobs of the limits that were met. */
    void (*check_limits)(void *context);
    void *context;
};
