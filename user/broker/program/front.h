/* The HTTPS server that the session talks to: a thread for each connection. */
#pragma once

#include "broker/program/authority.h"
#include "broker/program/call.h"

/* It serves until the process ends, and its arguments must last as long. */
int front_start(int listener, const struct authority *authority, struct calls *calls,
                struct error *err);
