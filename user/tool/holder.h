/* The session's lasting shell. A process in the background holds its pipes, so that it outlives
 * each caller, its jobs never block on output that nobody reads, and a command whose caller dies
 * is killed. That process ends with the shell. Callers take turns. */
#pragma once

#include "tool/reply.h"
#include "tool/target.h"

enum {
    HOLDER_COMMAND_MAX = 1 << 20 /* bytes */
};

/* Waits for the shell to be free. Returns a descriptor, whose closing ends the turn. */
int holder_take_turn(const struct tool_target *target, struct error *err);
/* Call it during a turn. Starts a shell if there is none. A NULL `command` ends the shell instead.
 */
int holder_run(const struct tool_target *target, const char *command, struct reply *reply,
               struct error *err);
