/* Looks into a target's files for what a policy names. The work is done by a process without
 * privilege (base/apart.h), since the image and the workload choose what it meets. */
#pragma once

#include "base/apart.h"
#include "base/site.h"
#include "plan/resolution.h"
#include "walls/target.h"

/* As inside_resolve(), but that no program has an alias. It leaves in `view` the files as it saw
 * them, for a further apart_run(); free that with lookup_view_close() whatever this returns. */
int lookup_policy(const struct policy *policy, const struct request *request,
                  const struct target *target, const struct site *site, struct apart_files *view,
                  struct resolution *out, struct strings *notes, struct error *err);
void lookup_view_close(struct apart_files *view);
