/* The parts of a session's root that come from no host file. All act on the current root. */
#pragma once

#include "sandbox/spec.h"

/* Makes /etc, /dev, and the empty file and directory that furnish_cover() mounts. */
int furnish_files(const struct sandbox_spec *spec, struct error *err);
/* Has an entry of the root that init made show as root's. The session's user namespace shows the
 * supervisor's id as 0, since a mapping of the host's root would give that to the namespace's
 * owner.
 */
int furnish_give_to_root(const struct sandbox_spec *spec, int parent, const char *name);
/* /proc and /dev/pts. */
int furnish_kernel_mounts(const struct sandbox_spec *spec, struct error *err);
/* Mounts something empty and unreadable on `target`. */
int furnish_cover(int target);
/* Unlinks the sources of furnish_cover(). What is covered stays covered. */
int furnish_remove_covers(void);
