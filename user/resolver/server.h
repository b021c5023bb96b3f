/* The resolver's child: the name server that a session talks to. */
#pragma once

#include "policy/policy.h"
#include "resolver/transport.h"

/* Serves until root leaves `channel` or something breaks. Returns a negative errno, after which
 * the process must end: nothing is released. */
int server_run(const struct policy *policy, const struct address *broker,
               const int listeners[LISTENER_COUNT], int channel);
