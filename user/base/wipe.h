/* Leaves no copy of a secret in a process that lives on, and whose children inherit its memory. */
#pragma once

#include "base/buffer.h"

/* Overwrites the stack below the caller's frame, where earlier calls may have left a secret. */
void wipe_stack(void);
/* While `on`, GMP overwrites what it frees. nettle takes its scratch space from there too. */
void wipe_numbers(bool on);
