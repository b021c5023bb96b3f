/* How a command of a long session relates to the calls on the record. */
#pragma once

enum job_role {
    JOB_CALL,    /* the command is a call of its own */
    JOB_SHELL,   /* the lasting shell, which runs each call of the tool `bash` */
    JOB_BUILTIN, /* a step of another tool's call */
};
