/* memfd_create() on the landlock engine. Neither Landlock nor a noexec mount governs a memfd, so
 * the session could start one, or have the loader map it. The socket helper therefore hands out
 * files that hold data and cannot become a program. */
#pragma once

#include "sandbox/stopped.h"

/* Returns a result for stopped_answer(). */
int memory_files_create(struct tracee *tracee, const struct stopped_call *call);
