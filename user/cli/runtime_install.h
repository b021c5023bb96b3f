/* `cordon runtime install`, to which `cordon runtime` hands over. */
#pragma once

#include "cli/cli.h"

extern const struct verb verb_runtime_install;
