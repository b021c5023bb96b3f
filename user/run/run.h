/* The parts of a session that cordon starts. Only session.c and start.c see them all. */
#pragma once

#include "exec/server.h"
#include "run/agent_hooks.h"
#include "run/command_limits.h"
#include "run/foreground.h"
#include "run/place.h"
#include "walls/control.h"

struct run {
    const struct session_options *options;
    struct walls walls;
    struct control control;
    struct limit_watch limits;
    struct tracking tracking;
    struct command_limits command_limits; /* a long session's */
    struct place place;
    struct agent_hooks hooks;
    struct foreground foreground;
    struct exec_server *server; /* a long session's, or NULL */
    struct rlimit descriptors;  /* the caller's limit */
    bool record_tried;
};

/* Builds the walls, and starts the command inside them. */
int run_start(struct run *run, struct error *err);
