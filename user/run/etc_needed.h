/* The files in /etc that a session's programs need, beyond the few that every session has. */
#pragma once

#include "walls/walls.h"

/* Adds the directories to show to `trees`, by their real paths, and the single files to the
 * resolution's substitutes. It looks with the current rights, and fails only with -ENOMEM. */
int etc_find_needed(struct walls *walls, struct strings *trees);
