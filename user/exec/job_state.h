/* A job's fields, for the modules of job.h, job_blame.h and job_limits.h. */
#pragma once

#include "exec/call_log.h"
#include "exec/job_role.h"
#include "walls/walls.h"

struct job {
    struct job *next;
    struct jobs *jobs;
    struct walls *walls;
    uint32_t group;            /* the number of its cgroup */
    struct strings group_path; /* its one text */
    uint32_t group_id;         /* as the kernel numbers it */
    int events;                /* the group's */
    struct job_client *client; /* or NULL */
    struct watch news;         /* its fd is -1 once the first process has ended */
    struct timer timer;
    struct notices *notices;
    struct strings argv; /* the order's settings, and then the command */
    const char *name;    /* the command's, in `argv` */
    struct strings denials;
    struct strings errors;
    enum job_role role;
    struct logged_call call; /* for JOB_CALL */
    struct outcome outcome;
    uint64_t number;
    uint64_t began;
    uint64_t timeout;
    pid_t pid;         /* as the session numbers it */
    uint32_t sweeps;   /* since it was killed */
    uint64_t run_time; /* its group's CPU time at the last look */
    uint64_t ran_at;   /* when a look last found that to have grown */
    enum ending limit; /* that the session met while it ran; ENDING_ERROR for none */
    bool running;
    bool lingers; /* it left processes behind, which were still there at the last launch */
    bool lasting;
    bool decided; /* `outcome` stands, whatever the wait status */
    bool killed;
};
