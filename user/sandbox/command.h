/* The last steps before the command's first instruction. */
#pragma once

#include "sandbox/spec.h"

struct command {
    const struct sandbox_spec *spec;
    int channel;
    int helper;     /* the channel to the socket helper */
    int terminal;   /* the pty's slave, or -1 */
    int ruleset;    /* Landlock's, or -1 */
    int users;      /* a long session's user namespace, or -1 */
    int proc;       /* the session's /proc */
    int arguments;  /* an ordered command's, as from strings_pack(); or -1 for the spec's */
    uint32_t group; /* as in struct tracee_loan */
    bool builtin;
    bool expendable; /* these two as in struct sandbox_order */
    uint16_t settings;
};

/* Called by init, once it is in the session's root. */
int command_open_proc(struct command *command, struct error *err);
/* Makes a pty, if the command's stdio names one. */
int command_open_terminal(struct command *command, int *master, struct error *err);

/* Called by init: forks the command into a new user namespace. Returns the child's pid. A later
 * failure is reported over the channel. */
pid_t command_start(const struct command *command, struct error *err);
/* Makes the user namespace that a long session's commands share. */
int command_make_users(struct command *command, struct error *err);
/* command_start() into that namespace, and into the cgroup of the job with that number. */
pid_t command_join(const struct command *command, uint32_t job, struct error *err);
