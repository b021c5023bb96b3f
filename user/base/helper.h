/* The executables that come with cordon. */
#pragma once

#include "base/error.h"

/* Opens `name` for fexecve(): beside cordon's own executable, or else in ../libexec/cordon. */
int helper_open(const char *name, struct error *err);
