/* Programs that are added to a running session on the landlock engine; see sandbox/slots.h. */
#pragma once

#include <stdint.h>

/* The slot that holds the session's file `fd`, or else the one that it would get; -ENOSPC if none
 * is free. */
int slots_find(int fd);
/* Copies the file into its slot, unless it lies in one. `deadline` is as in struct file_value. */
int slots_fill(int fd, uint32_t deadline);
int slots_empty(uint64_t slot);
