/* The network programs on a cgroup. They are attached without links: then they need no pin or
 * descriptor to stay, and go only with the cgroup, which cannot be removed while a process is in
 * it. */
#pragma once

#include "kernel/cgroup.h"

/* Returns a descriptor that locks the group until the caller closes it. -EEXIST if the group is
 * locked, or if any version of cordon's programs already act on it. */
int hooks_claim(const struct cgroup_group *group, struct error *err);
/* Attach the first program, then publish the session's settings, and then attach the rest. The
 * first decides nothing, but creates the storage for the settings, without which the rest would
 * deny everything. `flags` are those of the settings. */
int hooks_attach_first(const struct cgroup_group *group, struct error *err);
int hooks_attach_rest(const struct cgroup_group *group, uint32_t flags, struct error *err);
/* Takes any version's programs, and no other tool's, off a cgroup that lives on. It may be
 * repeated. */
int hooks_detach(const struct cgroup_group *group, struct error *err);
/* Attaches the program that only a session behind a proxy needs, unless an earlier keeper has. */
int hooks_attach_relay(const struct cgroup_group *group, struct error *err);
