/* Enforces `require_signed`. Every policy that is put in force passes through here. */
#pragma once

#include "config/config.h"
#include "policy/policy.h"

/*
 * policy_load() for a policy that is to be put in force. Under `require_signed`, one that was
 * signed with earlier presets is read with those; config.yaml is read only for such a policy.
 * `*out` must start as NULL; free it with policy_freep() even after a failure.
 */
int admit_load(const struct request *request, const char *name, struct policy **out,
               struct error *err);
/* The same for the one or more values of -p. Nobody has signed the sum of several. */
int admit_load_all(const struct request *request, const struct strings *names, struct policy **out,
                   struct error *err);
/*
 * Returns 0 if `policy`, as flags or a live change have altered it, may be put in force, and -EPERM
 * if not. Without `require_signed` it may. With it, its file must be signed by a trusted key and
 * not withdrawn, and `policy` no wider than that file. It then sets the policy's `signer`. Root
 * enters a new signature in the ledger; a member's supervisor accepts only one that is there.
 */
int admit_policy(const struct request *request, struct policy *policy, struct error *err);
/*
 * The two steps of admit_policy(), for a caller that needs config.yaml itself. `config` starts
 * zeroed, and the caller frees it.
 */
int admit_load_config(const struct places *places, struct config *config, struct error *err);
int admit_under(const struct config *config, const struct request *request, struct policy *policy,
                struct error *err);
