/* The resolver's child: the name server that a session talks to. */
#pragma once

#include "resolver/brief.h"
#include "resolver/echo.h"

/*
 * Serves until the supervisor closes `channel` or something breaks. Without listeners it looks up
 * the policy's exact names instead. Returns 0 or a negative errno, after which the process must
 * end: nothing is released.
 */
int server_run(const struct brief *brief, int channel, struct echoes *echoes);
