/* The sandboxes and snapshots that the server knows, as files in its state directory, so that they
 * outlast it. docs/api.md has the format. Each is a JSON object, named for its session's id. */
#pragma once

#include "api/program/server.h"

#include <jansson.h>

#define REGISTRY_SANDBOXES  "sandboxes"
#define REGISTRY_SNAPSHOTS  "snapshots"
#define REGISTRY_COMMANDS   "commands"   /* a directory for each sandbox */
#define REGISTRY_WORKSPACES "workspaces" /* empty directories, which forks share */

enum {
    REGISTRY_VERSION = 1
};

/* Makes the directories. Only one server can have them at a time. */
int registry_open(struct server *server, struct error *err);
/* Appends the ids of the sessions. */
int registry_list(const struct server *server, const char *kind, struct strings *ids);
/* For the caller to free; NULL if there is none. It gains `end`, in seconds on the wall clock. */
json_t *registry_load(const struct server *server, const char *kind, const char *id);
/* The same by the id that clients know, which is the session's and then a secret. */
json_t *registry_find(const struct server *server, const char *kind, const char *public_id);
int registry_store(const struct server *server, const char *kind, const json_t *entry,
                   struct error *err);
/* A sandbox's end is the time of its file. */
int registry_set_end(const struct server *server, const char *id, time_t end, struct error *err);
/* False if another process has removed it. */
bool registry_remove(const struct server *server, const char *kind, const char *id);
