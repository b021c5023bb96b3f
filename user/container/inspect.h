/* Judges a live target from /proc: whether it may be walled at all, and whether walls would hold.
 */
#pragma once

#include "container/find.h"
#include "container/inspection.h"
#include "policy/policy.h"

/*
 * Fails for a target that holds the host, a login or cordon. Only if `guarded` is false is
 * `out->unconfined` filled, which may stop each thread briefly to read its seccomp filters. Start
 * `out` zeroed, and call inspection_free() either way.
 */
int inspect_target(const struct request *request, const struct policy *policy,
                   const struct found *found, bool guarded, struct inspection *out,
                   struct error *err);
/* Checks its sockets again once the walls stand, since it could make more until then. */
int inspect_again(const struct found *found, struct inspection *out, struct error *err);
void inspection_free(struct inspection *inspection);
