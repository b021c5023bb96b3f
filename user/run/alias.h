/* The second path of a workspace that the caller reached through a link. */
#pragma once

#include "policy/policy.h"

/* Adds a link to the real path `workspace` at the path that the caller knows it by: `given`, from
 * $PWD. Adds nothing unless that path leads to the workspace on the host, and is free in the
 * session's layout. */
int alias_add(const struct request *request, const char *given, const char *workspace,
              struct error *err);
/* Links /workspace and /home/user to it, where code for other sandboxes looks, unless they are
 * taken. */
int alias_add_usual(const char *workspace, struct error *err);
