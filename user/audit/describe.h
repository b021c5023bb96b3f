/* A line of the record as a person reads it. */
#pragma once

#include "base/buffer.h"

#include <jansson.h>

/* Appends one line of text that is safe for a terminal, whatever the record holds. */
void describe_line(struct buffer *out, const json_t *line);
/* The same in colour. */
void describe_line_coloured(struct buffer *out, const json_t *line);
/* Appends an array of strings as shell words, with a space before each. */
void describe_words(struct buffer *out, const json_t *words);
/* Without the time, the session, a container's names and the newline. */
void describe_briefly(struct buffer *out, const json_t *line);
