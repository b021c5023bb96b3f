/* How a container of `cordon review` gets the review's policy, decoys and canaries from the
 * machine's own wrapper. The review leaves a directory, which only root can make, and the container
 * names it in a variable. An image that sets the variable only keeps itself from starting. */
#pragma once

#include "base/request.h"

#include <jansson.h>
#include <limits.h>

#define REHEARSAL_VARIABLE "CORDON_REVIEW"
#define REHEARSAL_POLICY   "review"
/* Below the machine's places.run: a CORDON_ROOT for each review, with only its policy. */
#define REHEARSAL_ROOTS "reviews"
/* Below the review's places.run: a link to the namespaces of its arena. */
#define REHEARSAL_ARENA "arena"
/* The CORDON_ROOT within the arena. */
#define REHEARSAL_STATE "/run/review/state"

/*
 * Returns 0 if the spec is not a review's. Otherwise returns 1, fills `root` with the review's
 * CORDON_ROOT, and removes the variable from the spec.
 */
int rehearsal_find(const struct places *places, json_t *spec, char root[PATH_MAX],
                   struct error *err);
/* If these are a review's places, moves this process into its arena's mounts and an empty network,
 * and returns 1. There the keeper has no way to a real host or secret. */
int rehearsal_join(const struct places *places, struct error *err);
