/* What a session is told in place of the host's response. */
#pragma once

#include "broker/check.h"

/* False if the request was allowed, even if it then failed. */
bool refusal_is_denial(enum refusal refusal);
/* The `reason` of the record's line. */
const char *refusal_word(enum refusal refusal);
/* Of the response. */
unsigned refusal_status(enum refusal refusal);
/* Appends the response's body. */
void refusal_explain(struct buffer *out, enum refusal refusal, const struct plan *plan,
                     const struct finding *finding, const char *detail);
