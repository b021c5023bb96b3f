/* What /proc tells of a target's process, in fields that the process cannot choose. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* When it began, on clock_boot(), rounded down to a tick. UINT64_MAX if it is gone or a zombie. */
uint64_t process_start_time(pid_t pid);
/* Whether it has started no program since it was forked. */
bool process_is_only_forked(pid_t pid);
/* Whether its pid namespace is another than this process's. */
bool process_has_own_pids(pid_t pid);
/* Whether its real uid is the host's root. */
bool process_is_roots(pid_t pid);
