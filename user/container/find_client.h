/* Asks a container engine's own client, which knows where its engine is and how to speak to it. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

/* Runs it as root, from the request's PATH. -ENOENT if it is not installed; if it fails, the
 * sentence holds the first line that it wrote to stderr. */
int client_ask(const struct request *request, const char *const *argv, struct buffer *output,
               struct error *err);
/* The same, for work that may take longer than a question. */
int client_ask_within(const struct request *request, const char *const *argv, unsigned seconds,
                      struct buffer *output, struct error *err);
