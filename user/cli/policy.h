/* Actions of `cordon policy` with options of their own. Each is a verb named "policy ACTION", in a
 * file of its own, and a row in policy.c's table. Its argv[0] is the action. */
#pragma once

#include "cli/cli.h"
#include "policy/policy.h"

extern const struct verb verb_policy_diff __attribute__((weak));

/* Reads what an action was given as a policy. */
int cli_policy_operand(const struct request *request, const char *operand, struct policy **out,
                       struct error *err);
