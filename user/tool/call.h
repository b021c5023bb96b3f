/* The tools that a model may call, whichever protocol brought the call. */
#pragma once

#include "base/clock.h"
#include "base/request.h"
#include "tool/answer.h"

#include <jansson.h>

enum {
    CALL_SIZE_MAX = 16 << 20 /* bytes of JSON */
};

#define CALL_TIMEOUT_DEFAULT (120 * NS_PER_SECOND)

struct call_target {
    const struct request *request;
    const char *id;   /* of the session */
    uint64_t timeout; /* in ns, or 0 */
};

/* Parses one message. NULL, with the cause, if it is too long or not JSON. */
json_t *call_parse(const char *text, size_t size, struct error *err);
/* Each tool's name, description and inputSchema; NULL without memory. */
json_t *call_list_tools(void);
bool call_has_tool(const char *name);
/* Whatever is wrong with the call is in the answer. It fails only if the session cannot serve. */
int call_run(const struct call_target *target, const char *name, const json_t *input,
             struct answer *answer, struct error *err);
/* Runs one tool_use block, given as text, and makes its tool_result. */
int call_run_block(const struct call_target *target, const struct buffer *block, json_t **result,
                   struct error *err);
