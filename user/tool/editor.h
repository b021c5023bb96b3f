/* Anthropic's str_replace_based_edit_tool. It edits text here, and leaves all that touches a file
 * to the session's built-ins. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

#include <jansson.h>

/* Appends the answer to `input`, as valid UTF-8. Malformed input and refusals set `is_error` and
 * return 0; a negative errno means that the session could not be asked. */
int editor_call(const struct request *request, const char *session, const json_t *input,
                struct buffer *text, bool *is_error, struct error *err);
