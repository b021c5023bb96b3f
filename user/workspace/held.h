/* Files that the host would run, or obey, without being asked. `apply` holds them back, and
 * `direct` protects and reports them. Letter case never counts, because the workspace may lie on,
 * or be copied to, a filesystem that ignores it. */
#pragma once

#include "workspace/notes.h"

/* What kind of place a directory is. A walk carries it down, name by name. */
enum held_zone {
    HELD_ZONE_PLAIN,
    HELD_ZONE_BARE, /* has a HEAD, so git may take it for a repository, whatever its name */
    HELD_ZONE_GIT,
    HELD_ZONE_WORKTREES,
    HELD_ZONE_MODULES, /* a submodule's name may hold slashes, so any level may be a repository */
    HELD_ZONE_INFO,
    HELD_ZONE_DATA,
    HELD_ZONE_HELD,
};

enum held_zone held_top(enum root_kind kind);
/* The zone of `name` in a directory of `zone`. `type` is its DT_*. */
enum held_zone held_step(enum held_zone zone, const char *name, uint8_t type, bool is_new);

/* What is held for another reason than its name. */
struct held {
    const struct notes *notes;
    enum root_kind kind;
    struct strings targets; /* the policy, and what links and git's settings point at */
    struct strings found;   /* held by name, and there on the host */
};

/* Both look at the host, with the current rights, and without a walk: at the top of the root, and
 * at a repository further down. */
int held_survey_top(struct held *held);
int held_survey(struct held *held, const char *directory);
/* The length of the start of `path` that is a target, or 0. What is not a directory is also held
 * where it lies on the way to one. */
size_t held_by_target(const struct held *held, const char *path, bool is_directory);
void held_free(struct held *held);
