/* The tools that a model may call, whichever protocol brought the call. */
#pragma once

#include "base/clock.h"
#include "base/request.h"
#include "tool/reply.h"
#include "tool/target.h"

#include <jansson.h>

enum {
    TOOL_CALL_MAX = 16 << 20, /* bytes of JSON */
    TOOL_VALUES_MAX = 10000,
};

#define TOOL_TIMEOUT_DEFAULT (120 * NS_PER_SECOND)

/*
 * Parses one message, for the caller to free with json_decref(). NULL, with the cause in `err`, if
 * it is too long or not JSON.
 */
json_t *tool_parse(const char *text, size_t size, struct error *err);
/* Each tool's name, description and inputSchema, for the caller to free; NULL without memory. */
json_t *tool_list(void);
bool tool_exists(const char *name);
/*
 * A bad or failed call is reported in `reply`, and returns 0. A negative errno means that the
 * session cannot serve.
 */
int tool_run(const struct tool_target *target, const char *name, const json_t *input,
             struct reply *reply, struct error *err);
/* Runs one call of Anthropic's or OpenAI's, given as text, and makes its result, for the caller to
 * free. */
int tool_run_block(const struct tool_target *target, const struct buffer *block, json_t **result,
                   struct error *err);
