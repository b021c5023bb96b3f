/* A policy as it applies in a container: the host's way of finding programs, run with the
 * container's root as the root. Nothing is exposed, since the runtime has made the mounts. */
#pragma once

#include "plan/resolve.h"

/* As resolve_policy(), for a process whose root directory is the container's. Programs are
 * looked for on `search_path` and then in the system's directories. The only exposures are sockets.
 * `notes` gets a line for each rule that allows more or less in a container than it seems to. */
int inside_resolve(const struct policy *policy, const struct request *request,
                   const char *search_path, struct resolution *out, struct strings *notes,
                   struct error *err);
