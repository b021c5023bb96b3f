/* The supervisor's part in a kept home. */
#pragma once

#include "walls/walls.h"

/* Has the kept home mounted. Call it when the layout has all else that lies in the home. Returns a
 * descriptor of the home's files, which the caller closes. */
int home_keep(const struct walls *walls, struct error *err);
