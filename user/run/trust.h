/* Makes a run's TLS clients trust `ca_files` and the broker's CA, besides whatever they would trust
 * otherwise. With neither of those, it does nothing. */
#pragma once

#include "walls/walls.h"

/* Adds the files to the session's root, and sets or changes variables in `environment`. */
int trust_add(const struct walls *walls, struct strings *environment, struct error *err);
