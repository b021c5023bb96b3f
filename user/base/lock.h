/* Exclusive locks on whole files and directories. Each function that can fail returns a negative
 * errno and leaves errno set to match. A signal does not end a wait. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* These locks belong to the open file: a child shares one, and it lasts until the last descriptor
 * of it is closed. */

/* Waits for the lock. */
int lock_take(int fd);
/* -EWOULDBLOCK if another holds the lock. */
int lock_try(int fd);
/* Opens `path` and waits for its lock. O_CREAT makes a file of mode 0600. Returns the descriptor,
 * which the caller closes. */
int lock_open(int dirfd, const char *path, int flags);

/* These locks belong to the process, so others can ask who holds one. No child inherits one, and it
 * ends when the process closes any descriptor of the file. They and the locks above do not exclude
 * each other. */

/* `fd` is open for writing. Without `wait`, -EWOULDBLOCK if another holds the lock. */
int lock_as_process(int fd, bool wait);
void lock_release_as_process(int fd);
/* The other process that holds the lock; 0 if none does, or `fd` is not open. */
pid_t lock_holder(int fd);
/* Returns a pidfd of that process, or -ESRCH. */
int lock_open_holder(int fd);
