/* Reads what a container controls in a short-lived child, which has no capability, an id of its
 * own, and a seccomp filter. Only bytes come back, and the caller must check them. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

/* Files for the child to look at. It can open nothing else. */
struct apart_files {
    int root;  /* becomes its root: a read-only mount without devices */
    uid_t uid; /* whose rights it has over those files, and over nothing else */
    gid_t gid;
};

typedef int (*apart_work)(void *context, struct buffer *out, struct error *err);

/* Returns what `work` returned in the child, and appends its bytes to `out`, up to 64
 * MiB. With `files` NULL, the child can only compute, and a process that is not root
 * just calls `work`. */
int apart_run(const struct apart_files *files, apart_work work, void *context, struct buffer *out,
              struct error *err);
