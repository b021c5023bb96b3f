/* What workspace_prepare() leaves in the scratch directory for workspace_finish(), which may run
 * in another process. */
#pragma once

#include "policy/policy.h"
#include "workspace/root.h"

struct notes_root {
    char *path;            /* NULL where there is no such root */
    struct strings hidden; /* sorted, as is the next */
    struct strings stale;  /* resumed changes whose file the host had changed already */
};

struct notes {
    enum workspace_mode mode;
    uint64_t started; /* wall clock */
    struct caller caller;
    struct strings policy_files;
    struct notes_root roots[ROOT_COUNT];
};

/* The file appears whole or not at all. */
int notes_write(int scratch, const struct notes *notes, struct error *err);
/* -ENOENT if there are none. */
int notes_read(int scratch, struct notes *notes, struct error *err);
/* Only for what notes_read() filled. */
void notes_free(struct notes *notes);
void notes_free_roots(struct notes *notes);
