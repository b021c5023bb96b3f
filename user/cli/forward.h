/* What `doctor` shares with `forward`. */
#pragma once

#include "base/buffer.h"
#include "base/request.h"

/* Appends a few words on all the sinks, safe for a terminal. Returns whether they are well. */
bool forward_sum_up(const struct places *places, struct buffer *out);
