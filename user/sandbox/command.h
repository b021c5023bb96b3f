/* The last steps before the command's first instruction. */
#pragma once

#include "sandbox/sandbox.h"

struct command {
    const struct sandbox_spec *spec;
    int channel;
    int terminal; /* the pty's slave, or -1 */
    int ruleset;  /* Landlock's, or -1 */
};

/* Called by init. Returns the child's pid; what fails later is told over the channel. */
pid_t command_start(const struct command *command, struct error *err);
