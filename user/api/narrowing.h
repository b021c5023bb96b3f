/* What a request says of the network, as deny rules. So it can take from a policy, and never add.
 */
#pragma once

#include "policy/policy.h"

#include <jansson.h>

/* Whether `request`, the body of a creation or of an update, says anything of the network. */
bool narrowing_is_asked(const json_t *request);
/* Appends the rules that `denials` lacks. -EPERM if the request wants what `policy` does not have,
 * and -ENOTSUP for what cordon cannot do. */
int narrowing_read(const json_t *request, const struct policy *policy, struct strings *denials,
                   struct error *err);
