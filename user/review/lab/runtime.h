/* Has Docker or Podman start the probes: through cordon, as the machine is set up, and without
 * cordon for the control. Docker cannot join a network namespace that it did not make. So an idle
 * container is started on the engine's default network. Its link to the engine's bridge is set
 * down, the arena is built in its namespace, and the other containers join that. */
#pragma once

#include "review/lab/arena.h"
#include "review/lab/trial_launch.h"

extern const struct launcher launcher_container;

/* `choice` is docker, docker:RUNTIME or podman. Makes the image, and gives `arena` its network.
 * Call it in the host's namespaces. */
int runtime_open(const struct request *request, const char *choice, const struct policy *policy,
                 struct arena *arena, struct runtime **out, struct error *err);
/* Returns to the host's namespaces, and removes the containers and the image. */
void runtime_freep(struct runtime **pointer);
