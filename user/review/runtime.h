/* Has Docker or Podman start the probes: through cordon, as the machine is set up, and without it
 * for the control. Docker cannot join a network that it did not make, so the arena is built in that
 * of an idle container which has none, and the others share it. */
#pragma once

#include "policy/policy.h"

struct runtime;

/* `choice` is docker, docker:RUNTIME or podman. Makes an image that holds `program` at its own
 * path. Call it in the host's namespaces. */
int runtime_open(const struct request *request, const char *choice, const char *policy,
                 const char *program, struct runtime **out, struct error *err);
/* The network namespace in which to build the arena. */
int runtime_network(const struct runtime *runtime);
/* From within the arena: the next walled container gets this policy, and is recorded there. */
int runtime_stage(const struct runtime *runtime, const struct policy *policy, struct error *err);
/* Becomes the engine's client, which runs `program --batch` on this process's stdio. */
int runtime_become(const struct runtime *runtime, bool walled, char *const *variables,
                   struct error *err);
/* Removes the containers and the image. */
void runtime_freep(struct runtime **runtime);
