/* The session that a tool call acts on. */
#pragma once

#include "base/request.h"

#include <stdint.h>

struct tool_target {
    const struct request *request;
    const char *id;   /* of the session */
    uint64_t timeout; /* in ns, or 0 */
    const char *call; /* the id that the model or the client gave the call, or NULL */
};
