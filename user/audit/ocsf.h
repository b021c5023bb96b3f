/* A line of the record as an event of the Open Cybersecurity Schema Framework. docs/monitoring.md
 * has the mapping. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

#define OCSF_VERSION "1.8.0"

/* Appends one line of JSON in ASCII, with its newline. `start` is its session's session.start, or
 * NULL. `host` names this machine, for a record that does not. Returns 0, or -ENOMEM. */
int ocsf_add(struct buffer *out, const json_t *line, const json_t *start, const char *host);
