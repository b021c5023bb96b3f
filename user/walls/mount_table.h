/* The mounts that a process sees, from /proc/PID/mountinfo. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct mount_row {
    unsigned long id;
    unsigned long parent;
    const char *device;
    const char *root;  /* in its filesystem */
    const char *point; /* from the process's root */
    const char *type;
    bool writable;
    bool noexec;
    unsigned long peers;  /* the group that its mounts spread to, or 0 */
    unsigned long master; /* the group that it gets mounts from, or 0 */
};

struct mount_table {
    struct mount_row *rows;
    size_t count;
    char *text; /* what the rows point into */
};

/* Takes ownership of `text`, even if it fails. Call mount_table_free() either way. */
int mount_table_parse(struct buffer *text, struct mount_table *out);
int mount_table_read(pid_t pid, struct mount_table *out, struct error *err);
void mount_table_free(struct mount_table *table);
/* The mount that `fd` lies on, or NULL. */
const struct mount_row *mount_table_find(const struct mount_table *table, int fd);
/*
 * Fills `out` with the row that a bind mount of `path` would have. `path` must be free of links.
 * `root` is the storage for `out->root`.
 */
int mount_table_bind(const struct mount_table *table, const char *path, struct mount_row *out,
                     char root[PATH_MAX]);
/*
 * Whether the mount `other` shows all or part of what `row` shows. If so, `out` gets the path at
 * which it does.
 */
bool mount_row_locate(const struct mount_row *row, const struct mount_row *other,
                      char out[PATH_MAX]);
/*
 * Whether the file at `path` in `ours` is visible below `top` in `theirs`; with `writable`, only
 * writable mounts count. `path` must be free of links, and need not exist. Returns 1 with its path
 * from `top` in `seen`, 0 if it is not visible, or a negative errno.
 */
int mount_table_shows(const struct mount_table *ours, const char *path,
                      const struct mount_table *theirs, const char *top, bool writable,
                      char seen[PATH_MAX]);
