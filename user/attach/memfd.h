/* fanotify hears of no exec of a file in memory. So on that engine, the target's pid namespace is
 * told to make only such files as cannot start. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/types.h>

/* Whether this kernel has the setting, which came with Linux 6.3. */
bool memfd_can_be_sealed(void);
/* For root. It does nothing if the process is in this process's pid namespace. */
int memfd_seal_namespace(pid_t pid, bool sealed, struct error *err);
