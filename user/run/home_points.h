/* Mounts the kept parts of a home in a session. A "point" is a path within them on which the
 * session mounts something else, or has a declared link. */
#pragma once

#include "sandbox/spec.h"

/* Fills `layout` with a copy of the monitor's, parents first and without descriptors. */
int home_points_list(struct layout *layout, struct error *err);
/* Gives `layout` an entry with LAYOUT_KEPT, and no mount yet, for each of `paths` or, if that is
 * NULL, for the whole home. `*home` is then the home's path, which `layout` owns. */
int home_points_plan(struct layout *layout, const struct strings *paths, const char **home,
                     struct error *err);
/* Appends each point that is a mount, as a path relative to the home, with its NUL. */
void home_points_name(const struct layout *layout, const char *home, struct buffer *out);
/* Creates the LAYOUT_KEPT entries and each point in the directory `files`. Has the monitor mount
 * the former, and pin the directories that lead to a mount. */
int home_points_mount(const struct layout *layout, const char *home, int files,
                      const struct sandbox_user *user, struct error *err);
