#pragma once

#include "policy/policy.h"

/* Prints what `cordon policy diff` prints, and returns its exit code. */
int policy_diff(const struct policy *before, const struct policy *after, bool json);
