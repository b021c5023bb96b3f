/* A file that a tool works on. Only the session's built-ins touch it, with the session's rights. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

struct session_file {
    const struct request *request;
    const char *session;
    const char *path;
    bool unreachable; /* the last failure was the session's, and not the call's */
};

/* Runs a built-in on it. `content` is its input and `out` gets its output; each may be NULL. A
 * failure is a sentence for the model. */
int session_file_ask(struct session_file *file, const char *builtin, const struct buffer *content,
                     struct buffer *out, struct error *err);
