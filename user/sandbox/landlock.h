/* The Landlock ruleset of the engine of that name: which files start, where files may be opened
 * for writing, and which unix sockets are in reach. */
#pragma once

#include "sandbox/spec.h"

enum landlock_abi {
    LANDLOCK_ABI_NEEDED = 2,   /* 5.19: below it, no file can move between directories */
    LANDLOCK_ABI_PATHNAME = 9, /* 7.1 */
};

/* The kernel's version of Landlock, or an error with the remedy if the engine cannot run. */
int landlock_check(struct error *err);
/* Whether this kernel's Landlock can keep the host's socket files out of reach. */
bool landlock_walls_unix_sockets(void);
/* Makes the empty files of slots.h in the current root, while that is still writable. */
int landlock_make_slots(struct error *err);
/* Builds the ruleset for the current root. The caller closes `*ruleset`. */
int landlock_prepare(const struct sandbox_spec *spec, int *ruleset, struct error *err);
int landlock_enforce(int ruleset);
