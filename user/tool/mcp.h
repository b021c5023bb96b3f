/* The tools as a Model Context Protocol server on stdio: one JSON-RPC message a line. */
#pragma once

#include "tool/call.h"

/* Returns 0 when the client has gone, and fails when the session has. */
int mcp_serve(const struct call_target *target, const char *version, struct error *err);
