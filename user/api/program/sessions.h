/* The sessions behind sandboxes. They start through the service as any member's do, so the ceiling,
 * signatures and the limits on users hold. */
#pragma once

#include "api/program/server.h"
#include "policy/policy.h"
#include "store/store.h"

#include <jansson.h>

/* -ENOENT unless the server offers it. Free `*out` after a failure too. */
int sessions_load_template(const struct server *server, const char *template, struct policy **out,
                           struct error *err);
/* Starts the session that a sandbox's entry describes: in a new workspace, or with the files of
 * `parent`, a session's id. */
int sessions_start(const struct server *server, const json_t *entry, const char *parent,
                   char id[SESSION_ID_SIZE], struct error *err);
int sessions_snapshot(const struct server *server, const char *parent, char id[SESSION_ID_SIZE],
                      struct error *err);
/* Stops the session, and then forgets the sandbox. Its record and its changes stay. */
int sessions_kill(const struct server *server, const char *id, struct error *err);
int sessions_remove(const struct server *server, const char *id, struct error *err);
/* Removes the workspaces that no stored session has. */
void sessions_sweep_workspaces(const struct server *server);
