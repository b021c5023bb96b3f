/* Which of the administrator's files a supervisor may have. */
#pragma once

#include "base/request.h"

/* Returns the descriptor of a copy, in memory, of a file below places->etc. `allowed_signers` and
 * YAML files are copied whole, and of any other file only its certificates. -EACCES if it has none,
 * lies elsewhere, or could have been changed or put there by anyone but root. */
int settings_copy(const struct places *places, const char *path);
/* Opens the proxy's password, which must lie in such a place too. */
int settings_find_password(const struct places *places, const char *path);
