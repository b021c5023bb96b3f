/* The shell and apply_patch tools of OpenAI's Responses API. */
#pragma once

#include "tool/target.h"

#include <jansson.h>

/* Whether `item`, which may be NULL, is a shell_call or an apply_patch_call that has a call_id. */
bool openai_is_call(const json_t *item);
/* Makes the call's output item, for the caller to free. That also reports a bad or failed call; a
 * negative errno means that the session cannot serve. */
int openai_run(const struct tool_target *target, const json_t *call, json_t **output,
               struct error *err);
