/* The places in a kept home on which a session mounts something, or has a declared link. */
#pragma once

#include "sandbox/sandbox.h"

/* Finds the empty home's entry, and gives it the path at which its mount will really lie. Returns
 * its index. */
int home_points_find_home(struct layout *layout, struct error *err);
/* Appends the paths, from the home down, of what is mounted right on it, each with its NUL. */
void home_points_name(const struct layout *layout, size_t home, struct buffer *out);
/* Makes each in the directory `files`, and pins the directories that lead to a mount. */
int home_points_make(struct layout *layout, size_t home, int files, const struct sandbox_user *user,
                     struct error *err);
