/* The mounts that complete the landlock engine. Landlock must let the loader run, and the loader
 * runs whatever it can map; Landlock also has no deny, and no notion of a changed file. So
 * declared programs get executable mounts in a root that is otherwise noexec. */
#pragma once

#include "sandbox/spec.h"

/* Acts on the current root, once the layout is in place. */
int noexec_apply_rules(const struct sandbox_spec *spec, struct error *err);
/* Whether `path` lies on a mount that is noexec on the host too. */
bool noexec_is_hosts(const struct layout *layout, const char *path);
/* Whether a directory rule makes all of `path` executable. */
bool noexec_is_lifted(const struct sandbox_spec *spec, const char *path);
