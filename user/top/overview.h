/* What one session did, summed up from its record for `cordon show`. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

/* Appends lines of at most `width` columns, which are safe for a terminal. Returns 1 if part of the
 * record could not be read, which a line then says. */
int overview_add(const struct places *places, const char *id, size_t width, struct buffer *out,
                 struct error *err);
/* Appends one more section in the same form, from the `items` that fit. */
void overview_add_section(struct buffer *out, size_t width, const char *heading,
                          const struct strings *items, size_t count);
