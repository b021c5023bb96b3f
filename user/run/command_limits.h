/* In a long session, a limit ends a command and the session goes on. This module finds that one was
 * met, has the command killed where the kernel has not done so, and says which limit it was. */
#pragma once

#include "exec/job.h"
#include "run/tracking.h"

struct command_limits {
    struct limit_watch *watch;
    struct tracking *tracking;
    struct jobs *jobs;
    uint64_t memory_kills; /* the kernel's counts at the last look */
    uint64_t refused_forks;
    bool scratch_full;
    unsigned overruns;                  /* of the workspace, since it was last within limits.disk */
    bool slow_to_measure;               /* the workspace is then left to the tracker */
    uint64_t next_line[ENDING_STOPPED]; /* when each limit may be recorded again */
};

/* The size of a long session's tmpfs. Its files count as memory, and no kill frees them, so they
 * must leave room for the command that removes them. */
uint64_t command_limits_scratch(const struct limits *limits);
/* Takes over from `watch` and `tracking`. Call it before the loop's first turn. */
int command_limits_open(struct command_limits *limits, struct limit_watch *watch,
                        struct tracking *tracking, struct jobs *jobs, struct error *err);
/* For exec_setup.check_limits; `context` is a struct command_limits. */
void command_limits_check_finished(void *context);
