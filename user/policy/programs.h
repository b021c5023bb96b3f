/* From a policy's exec rules to the files that they mean on this host. */
#pragma once

#include "policy/plan.h"

/* Fills plan->finds, and exposes what the allowed ones need. A failure names its rule's place. */
int programs_find(struct plan *plan, struct error *err);
