/* What the built-ins print of files (sandbox/builtin_files.h), in the protocol's words. */
#pragma once

#include "api/program/server.h"
#include "sandbox/builtin_files.h"

#include <jansson.h>
#include <limits.h>

/* Reads the entry at `*at` into `head` and `path`, and moves past it. `*info` is its EntryInfo, for
 * the caller to free, or NULL if the file is gone. False if no whole entry is there. */
bool entries_next(const struct server *server, const struct buffer *printed, size_t *at,
                  struct file_entry *head, char path[PATH_MAX], json_t **info);
/* Appends a FilesystemEvent for each whole entry, and takes those out of `printed`. */
void entries_take_events(const struct server *server, struct buffer *printed, bool with_entries,
                         json_t *events);
