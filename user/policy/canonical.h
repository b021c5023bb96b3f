/* A policy in the one form that its meaning has: includes expanded, rules in canonical text,
 * sets sorted, and every key that says nothing left out. Both spellings read back as a policy with
 * the same digest, and are safe on a terminal. */
#pragma once

#include "policy/policy.h"

#include <jansson.h>

int canonical_json(const struct policy *policy, struct buffer *out, struct error *err);
int canonical_yaml(const struct policy *policy, struct buffer *out, struct error *err);
/* One credential, under the keys of a policy file; NULL without memory. */
json_t *canonical_credential(const struct credential_spec *spec);
