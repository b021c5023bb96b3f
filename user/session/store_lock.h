/* The lock files of the store, in the directory `locks`. Only store*.c use this. */
#pragma once

enum lock_holder {
    HOLDER_NONE,
    HOLDER_SUPERVISOR,
    HOLDER_RECOVERER,
};

/* Makes and locks a new session's file. Returns the descriptor, or -EEXIST to ask for another id.
 */
int store_lock_new(int locks, const char *id);
/* Locks a crashed session's file. Returns the descriptor, or -EBUSY when the session is another's
 * to end, or -ENOENT when it has ended. */
int store_lock_crashed(int locks, const char *id);
/* Returns an enum lock_holder; -ENOENT when the session has no live state. */
int store_lock_holder(int locks, const char *id);
