/* What `rm` and `prune` share. */
#pragma once

#include "session/summary.h"

/* Removes an ended session, prints its id, and says if changes went with it. */
int summary_remove(const struct places *places, const char *id, struct error *err);
