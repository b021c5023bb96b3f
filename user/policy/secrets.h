/* `policy show --secrets`: what each credential is, who sees it, and what a leak is worth. */
#pragma once

#include "policy/policy.h"

/* Appends lines that are safe for a terminal. It reads no secret and calls no issuer. */
int secrets_describe(const struct policy *policy, struct buffer *out, struct error *err);
