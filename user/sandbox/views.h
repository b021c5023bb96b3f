/* What a session reads in /sys to size itself: the processors, and its own limits. */
#pragma once

#include "sandbox/spec.h"

/* Before the pivot: a mount of the host's list of processors, or -1 if the session gets none. */
int views_take_processors(const struct sandbox_spec *spec);
/* In the new root, with /proc mounted and the covers of furnish_cover() still there. */
int views_mount(const struct sandbox_spec *spec, int processors, struct error *err);
