/* Which probes a review tries. The others stay in the report, as not tested. */
#pragma once

#include "review/probe.h"

/* Adds the bit of each wall in `names`, which commas separate. */
int scope_read_walls(const char *names, unsigned *walls, struct error *err);
/* Why the probe is left out, or NULL. */
const char *scope_excuse(const struct scene *scene, const struct probe *probe);
