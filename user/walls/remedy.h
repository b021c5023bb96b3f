/* Which `--allow-exec` would let a denied program or library run in a new session. Its own path
 * would not if the session made it, since the next session may give it another name or content. */
#pragma once

#include "base/request.h"
#include "plan/resolution.h"

struct remedy_facts {
    const struct caller *caller; /* NULL for a container, whose paths are not the host's */
    const char *workspace;       /* or NULL */
    const int *view;             /* the workspace's overlay; negative if it has none */
    uint64_t started;            /* on clock_wall() */
};

/* Returns the rule, which may lie in `storage`, or NULL if that is `path` itself. */
const char *remedy_for_program(const struct remedy_facts *facts,
                               const struct resolution *resolution, const char *path, bool library,
                               char storage[PATH_MAX]);
