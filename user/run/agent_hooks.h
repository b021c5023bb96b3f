/* agent_hooks: after each tool call, an agent's own hook fetches the session's new denials, for the
 * model and for the agent's screen. */
#pragma once

#include "base/acceptor.h"
#include "walls/walls.h"

struct agent_hooks {
    struct walls *walls;
    struct acceptor acceptor;
    struct notices *notices; /* of the lines that no hook has fetched yet */
    struct buffer lines;
};

void agent_hooks_init(struct agent_hooks *hooks, struct walls *walls);
/* Adds the hook and the agents' settings to a layout that has all its mounts, and starts answering.
 * The network wall must be raised. What the user should know is appended to `notes`. */
int agent_hooks_open(struct agent_hooks *hooks, struct strings *notes, struct error *err);
void agent_hooks_free(struct agent_hooks *hooks);
