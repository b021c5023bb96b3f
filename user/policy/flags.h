/* Additions to a policy from the command line. */
#pragma once

#include "policy/policy.h"
#include "policy/port_map.h"

/* Each value is checked as it would be in a policy file. `flag` must outlive the policy.
 * policy_add_exec() takes "any" too. */
int policy_add_net(struct policy *policy, const char *text, bool deny, const char *flag,
                   struct error *err);
int policy_add_exec(struct policy *policy, const char *text, const char *flag, struct error *err);
int policy_add_env(struct policy *policy, const char *assignment, struct error *err);
/* Adds the session's port of a --listen, and gives both of its ports. */
int policy_add_listen(struct policy *policy, const char *text, struct port_map *map,
                      struct error *err);
