/* The service filesystem.Filesystem but for watching, and GET /files. All of it is done inside the
 * sandbox by built-ins, with the session's rights. */
#pragma once

#include "api/program/task.h"

#include <limits.h>

int files_stat(struct exchange *exchange, struct error *err);
int files_list(struct exchange *exchange, struct error *err);
int files_make_directory(struct exchange *exchange, struct error *err);
int files_move(struct exchange *exchange, struct error *err);
int files_remove(struct exchange *exchange, struct error *err);
int files_download(struct exchange *exchange, struct error *err);

/* A path as the session takes it: ~ is its home, and no path its workspace. */
int files_expand(const struct exchange *exchange, const char *given, char out[PATH_MAX],
                 struct error *err);
/* Waits for the task's end. `*out` is an array of the entries that it printed, for the caller to
 * free after a failure too. */
int files_collect(const struct exchange *exchange, struct task *task, json_t **out,
                  struct error *err);
/* Waits for the first entry of `get` or `watch`, which has no path. */
int files_await_start(const struct exchange *exchange, struct task *task, uint64_t *size,
                      struct error *err);
