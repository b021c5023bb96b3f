/* What was observed, as the text of a policy. */
#pragma once

#include "learn/observed.h"

/* `includes` names the policies that it adds to. The text is safe on a terminal. */
int draft_write(const struct observed *observed, const struct strings *includes, struct buffer *out,
                struct error *err);
