/* The part of `cordon attach` that cordon runs by itself. */
#pragma once

#include "base/request.h"

/* The mode LAUNCH_REWALL: walls a target that has restarted, as its attachment says. Returns the
 * exit code. */
int attach_again(const struct places *places, const char *operand);
