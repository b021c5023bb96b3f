/* What a session that has the caller's toolchains sees of their settings, and its variables. */
#pragma once

#include "plan/survey.h"

/* Adds the resolution's substitutes and variables. Call it once every rule has its exposures, and
 * before expose_finish(). Fails only with -ENOMEM. */
int toolchain_view_finish(struct survey *survey);
