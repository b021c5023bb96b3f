/* `git status` rewrites .git/index only to refresh the file times in it. That is no change worth
 * keeping when a session does it, and no conflict when the host does. */
#pragma once

#include "workspace/content.h"

bool gitindex_is_at(const char *path, bool in_repository);
/* Whether two indexes stage the same files. Only `trusted` is parsed. One that is split or sparse,
 * or has SHA-256 names, is like no other. */
bool gitindex_equal(struct content *trusted, struct content *other);
