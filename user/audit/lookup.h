/* Finds the session that a user means, where it may be a container's. */
#pragma once

#include "store/store.h"

/*
 * As store_find(), and for root also by a container: its name, POD/NAME, NAMESPACE/POD/NAME, its id
 * or the start of that. A running session comes before the newest that has ended, and -ENOTUNIQ
 * means that several run. A session's own id or name comes first, and the start of its id after a
 * container's name.
 */
int lookup_session(const struct places *places, const char *text, char id[SESSION_ID_SIZE],
                   struct error *err);
